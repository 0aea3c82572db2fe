// What the executor's threads do on the host: take tasks, run their blocks, join their results, report a failure.

extern __shared__ uint4 shared_scratch[];

/// `values` are laid out as GridArguments says.
template <class Values>
struct Arguments {
  GridLaunch launch;
  Values values;
};

template <class T>
INLINE T by_value(int64 word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

// The sum of `own` over earlier tasks, in one pass. A task publishes its count at once, and its running total when it
// has it; looking back stops at the nearest running total. Tasks start in order, so no wait is for one that has not.
template <class Kernel>
INLINE int64 chained_start(const GridLaunch& launch, int chain, int64 task, int64 own) {
  constexpr uint64 is_count = 1;
  constexpr uint64 is_total = 2;
  volatile uint64* states = launch.chain + 1 + chain * launch.tasks;
  int64 start = 0;
  if (Kernel::thread() < warp_threads) {
    if (Kernel::thread() == 0) states[task] = uint64(own) << 2 | is_count;
    unsigned totals = 0;
    for (int64 other = task - 1 - Kernel::thread(); totals == 0; other -= warp_threads) {
      uint64 state = is_total;
      while (other >= 0 && (state = states[other]) == 0) __nanosleep(32);
      totals = __ballot_sync(Kernel::whole_warp, (state & is_total) != 0);
      const bool counts = totals == 0 || Kernel::thread() < __ffs(totals);
      start += Kernel::fold_warp(counts ? int64(state >> 2) : 0, [](int64 a, int64 b) { return a + b; });
    }
    if (Kernel::thread() == 0) states[task] = uint64(start + own) << 2 | is_total;
  }
  return Kernel::from_first_thread(start);
}

template <class Kernel>
INLINE void add_to_size(int64 address, int64 count) {
  if (Kernel::thread() != 0 || count == 0) return;
  // The total stays at its bound, so that it cannot wrap to a size that seems right.
  if (atomicAdd((uint64*)address, uint64(count)) + count >= too_many_items)
    atomicExch((uint64*)address, uint64(too_many_items));
}

// Moves a block's items from scratch to their place. `shift` renumbers positions, but not the -1 that is none.
template <class Kernel, class T>
INLINE void join(T* to, const T* from, int64 count, T shift) {
#pragma unroll 1
  for (int64 i = Kernel::thread(); i < count; i += Kernel::threads)
    to[i] = op::is_float<T> || from[i] < T(0) ? from[i] : op::add(from[i], shift);
}

// The lowest task's failure is kept, and so the lowest bad row.
__device__ __noinline__ void report_failure(GridStatus* shared, int64 launch, int64 task, int site, int64 row) {
  volatile GridStatus* status = shared;
  const auto is_first = [&] {
    if (status->failed_launch == 0) return true;
    __threadfence();
    return task < status->task;
  };
  if (!is_first()) return;
  while (atomicCAS(&shared->lock, 0, 1) != 0) __nanosleep(64);
  __threadfence();
  if (is_first()) {
    status->task = task;
    status->site = site;
    status->row = row;
    __threadfence();
    status->failed_launch = launch;
  }
  __threadfence();
  atomicExch(&shared->lock, 0);
}

template <class Kernel, class Values>
INLINE void run_tasks(const Arguments<Values>& arguments) {
  const GridLaunch& launch = arguments.launch;
  if (launch.status != nullptr) {
    // After a failure, offsets and positions cannot be trusted.
    const int64 failed = *(volatile int64*)&launch.status->failed_launch;
    if (failed != 0 && failed < launch.number) return;
  }
  const int groups = blockDim.x / Kernel::threads;
  const int64 group = int64(blockIdx.x) * groups + threadIdx.x / Kernel::threads;
  char* scratch = launch.scratch != nullptr
                      ? launch.scratch + group * launch.scratch_bytes
                      : (char*)shared_scratch + threadIdx.x / Kernel::threads * launch.scratch_bytes;
  const int64 jobs = launch.parts * (Kernel::has_blocks ? launch.tasks : 1);
#pragma unroll 1
  for (int64 job = group;; job += int64(gridDim.x) * groups) {
    if constexpr (Kernel::is_chained)
      job = Kernel::from_first_thread(Kernel::thread() == 0 ? atomicAdd(launch.chain, 1ULL) : 0);
    if (job >= jobs) return;
    // There are several parts only where jobs are few.
    const int64 task = launch.parts == 1 ? job : unsigned(job) / unsigned(launch.parts);
    int64 row = task * launch.blocks_per_task * launch.rows_per_block;
    int64 block = 0;
#pragma unroll 1
    do {
      int64 words[Kernel::words] = {};
      words[row_begin] = row;
      words[row_end] = row = op::minimum(row + launch.rows_per_block, launch.rows);
      words[task_number] = task;
      words[task_is_fresh] = block == 0;
      words[task_count] = launch.tasks;
      words[part_number] = job - task * launch.parts;
      words[part_count] = launch.parts;
      const int site = Kernel::run(arguments.values, words, scratch);
      Kernel::finish(launch, arguments.values, words, scratch, site);
      Kernel::barrier();
      if (site == 0) continue;
      if (Kernel::thread() == 0) report_failure(launch.status, launch.number, job, site, words[failed_row]);
      break;
    } while (++block < launch.blocks_per_task && row < launch.rows);
  }
}
