#include "tracefuse/runtime/pipeline.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <limits>
#include <mutex>
#include <span>
#include <thread>

#include "blocks.h"
#include "item_counts.h"
#include "joiner.h"
#include "plan_buffers.h"
#include "routines/routines.h"
#include "scratch.h"
#include "stopwatch.h"
#include "tally.h"
#include "tracefuse/runtime/stats.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

// A task is the blocks that share one copy of the partials. Their number never depends on the
// number of threads, so neither do the bits of a sum.
constexpr std::int64_t most_tasks = 256;
// An interrupt is seen between parts.
constexpr std::int64_t most_pieces_in_part = 256;
constexpr std::int64_t claims_per_thread = 4;
constexpr std::int64_t partials_budget = 32 << 20;
constexpr std::int64_t partials_in_usual_block = 4 << 10;
constexpr std::int64_t most_block_growth = 64;
constexpr std::int64_t no_job = std::numeric_limits<std::int64_t>::max();
// An interrupt counts as the failure of a job before all others, which stops them.
constexpr std::int64_t before_all_jobs = -1;

// A virtual machine reports all of a cache that it shares with others, hence the upper bound.
std::int64_t half_the_last_cache() {
  static const std::int64_t bytes = std::clamp<std::int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE) / 2, 4 << 20, 16 << 20);
  return bytes;
}

// A block that is joined finds its task's partials out of the caches, so it is larger where those are wide.
std::int64_t choose_block_work(const PipelinePlan& plan, const Frame& frame, const Tuning& tuning,
                               std::int64_t task_bytes) {
  const std::int64_t growth = plan.columns.empty() ? 0 : task_bytes / partials_in_usual_block;
  return growth > 1 ? frame.evaluate(Size(std::min(growth, most_block_growth)) * tuning.block_work) : tuning.block_work;
}

// A job is a run of neighbouring blocks that make up a task, or one block that is joined. Those belong to the tasks in
// turn. A thread claims one only once its last is joined, which happens in order, so with no more threads than tasks no
// two blocks use the same partials at once.
class PipelineRun {
 public:
  PipelineRun(const Module& module, const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning,
              Frame& frame, const Blocks& blocks, std::int64_t task_bytes, Pass pass,
              std::span<const std::int64_t> sample)
      : plan_(plan),
        kernels_(kernels),
        pass_(pass),
        frame_(frame),
        most_threads_(tuning.most_threads),
        blocks_(blocks),
        sample_(sample),
        tasks_(std::clamp<std::int64_t>(partials_budget / (task_bytes + 1), 1, std::min(most_tasks, blocks_to_run()))),
        jobs_(joins() ? blocks.count() : tasks_),
        extents_(joins() ? 0 : jobs_ * plan.spans.size()) {
    for (const Partial& partial : plan.partials) {
      partials_.push_back(
          Buffer::allocate(partial.dtype, {partial.is_of_pieces ? 1 : tasks_, frame.evaluate(partial.count)}));
    }
    if (joins()) joiner_.emplace(module, plan, frame, blocks_.count(), pass == Pass::counted);
    if (pass != Pass::counted && blocks.count() > 1 && plan.has_unknown_length())
      tally_.emplace(module, plan, frame, tuning, blocks.count(), pass);
    bind_arguments(tuning);
  }

  void run() {
    count(Counter::kernel_launches);
    if (kernels_.pieces != nullptr) run_pieces();
    run_workers(std::min(tasks_, most_threads_), [this] { work(); });
    // A bad row in a sample may not be the lowest, and the next pass finds that.
    if (pass_ == Pass::sampling && !exception_) return;
    if (failed_job_ != no_job) raise_failure();
    for (int span = 0; span < std::ssize(plan_.spans); ++span) {
      if (plan_.spans[span].kind == Span::Kind::made) frame_.sizes[*plan_.spans[span].size.as_symbol()] = total(span);
    }
    if (pass_ == Pass::counting) return;
    if (joiner_) joiner_->finish(frame_);
    if (kernels_.merge != nullptr)
      kernels_.merge(words_.data(), pointers_.data(), &Scratch::of_this_thread(), Scratch::reserve);
  }

 private:
  [[nodiscard]] bool only_counts() const { return pass_ == Pass::sampling || pass_ == Pass::counting; }
  [[nodiscard]] bool joins() const { return !plan_.columns.empty() && !only_counts(); }
  [[nodiscard]] std::int64_t blocks_to_run() const { return sample_.empty() ? blocks_.count() : std::ssize(sample_); }

  void run_pieces() {
    std::int64_t parts = most_tasks;
    for (const Buffer& states : partials_) parts = std::max(parts, states.shape[1] / most_pieces_in_part);
    std::atomic<std::int64_t> next_part = 0;
    run_workers(std::min(parts, most_threads_), [&] {
      std::vector<std::int64_t> words = words_;
      words[Word::part_count] = parts;
      while ((words[Word::part_number] = next_part++) < parts && goes_on(words[Word::part_number])) {
        if (const std::int64_t status = kernels_.pieces(words.data(), pointers_.data(), nullptr, nullptr); status != 0)
          record_failure(words[Word::part_number], status, words[Word::failed_row], nullptr);
      }
    });
    if (failed_job_ != no_job) raise_failure();
  }

  void bind_arguments(const Tuning& tuning) {
    words_ = first_words(plan_, frame_, tasks_);
    words_[Word::only_counts] = static_cast<std::int64_t>(only_counts());
    std::int64_t bytes = 0;
    for (const NodeId node : plan_.results) bytes += frame_.values[node].count() * item_size(frame_.values[node].dtype);
    // A streaming loop may compute some items twice, which an update in place would see.
    words_[Word::streams_results] =
        static_cast<std::int64_t>(!plan_.overwrite && bytes >= tuning.streamed_bytes.value_or(half_the_last_cache()));
    for (const Pointer& pointer : plan_.pointers) {
      pointers_.push_back((pointer.is_partial ? partials_ : frame_.values)[pointer.number].data);
    }
  }

  struct Claim {
    std::int64_t next = 0;
    std::int64_t end = 0;
  };

  // Neighbouring jobs go to one thread, which keeps its prefetchers running and its partials to itself. The runs
  // shorten, so that threads end together. Blocks that are joined wait for those before them, and so go one by one.
  std::int64_t next_job(Claim& claim) {
    if (claim.next == claim.end) {
      if (failed_job_ != no_job) return no_job;  // all that are left come after it
      const std::int64_t share =
          (jobs_ - next_job_.load(std::memory_order_relaxed)) / claims_per_thread / thread_count();
      const std::int64_t length = joiner_ ? 1 : std::max<std::int64_t>(share, 1);
      claim.next = next_job_.fetch_add(length);
      claim.end = claim.next + length;
    }
    return claim.next++;
  }

  template <class Step>
  void attempt(std::int64_t job, const Step& step) {
    try {
      step();
    } catch (...) {
      record_failure(job, 0, 0, std::current_exception());
    }
  }

  void work() {
    std::vector<std::int64_t> words = words_;
    Scratch& scratch = Scratch::of_this_thread();
    Claim claim;
    for (std::int64_t job = next_job(claim); job < jobs_; job = next_job(claim)) {
      bool has_run = false;
      attempt(job, [&] { has_run = run_job(job, words, scratch); });
      if (joiner_ && has_run) attempt(job, [&] { joiner_->join(job, words, scratch); });
      else if (joiner_) joiner_->skip(job);
    }
    scratch.shrink();
#ifdef __x86_64__
    // Stores that went past the caches are ordered by nothing else.
    if (words[Word::streams_results] != 0) __builtin_ia32_sfence();
#endif
  }

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> blocks_of(std::int64_t job) const {
    const std::int64_t count = blocks_to_run();
    if (jobs_ == count) return {job, job + 1};
    const auto first = [&](std::int64_t of) { return (count / jobs_ * of) + (count % jobs_ * of / jobs_); };
    return {first(job), first(job + 1)};
  }

  bool run_job(std::int64_t job, std::vector<std::int64_t>& words, Scratch& scratch) {
    const auto [first, end] = blocks_of(job);
    words[Word::task_number] = job % tasks_;
    for (std::int64_t place = first; place < end; ++place) {
      if (!goes_on(job)) return false;
      const std::int64_t block = sample_.empty() ? place : sample_[place];
      words[Word::task_is_fresh] = static_cast<std::int64_t>(place == first && job < tasks_);
      const bool follows_last = place > first && sample_.empty();
      words[Word::row_begin] = follows_last ? words[Word::row_end] : blocks_.first_row(block);
      words[Word::row_end] = blocks_.first_row(block + 1);
      if (const std::int64_t status = kernels_.block(words.data(), pointers_.data(), &scratch, Scratch::reserve);
          status != 0) {
        record_failure(job, status, words[Word::failed_row], nullptr);
        return false;
      }
      if (tally_) tally_->add(words);
      for (int span = 0; span < std::ssize(plan_.spans) && !joiner_; ++span) {
        std::int64_t& extent = extents_[(job * plan_.spans.size()) + span];
        extent = add_items(extent, extent_of(span, words));
      }
    }
    return true;
  }

  // Between blocks nothing is in scratch, so what handles the interrupt may itself call a program.
  bool goes_on(std::int64_t job) {
    if (job < failed_job_ && std::this_thread::get_id() == caller_)
      attempt(before_all_jobs, [&] { frame_.interrupts.poll(); });
    return job < failed_job_;
  }

  // Earlier jobs go on after a failure, so the lowest bad row is the one reported.
  void record_failure(std::int64_t job, std::int64_t status, std::int64_t row, std::exception_ptr exception) {
    const std::scoped_lock lock(failure_mutex_);
    if (job >= failed_job_) return;
    failed_job_ = job;
    status_ = status;
    failed_row_ = row;
    exception_ = std::move(exception);
  }

  // In all jobs up to the first that failed.
  [[nodiscard]] std::int64_t total(int span) const {
    if (joiner_) return joiner_->total(span);
    std::int64_t sum = 0;
    for (std::int64_t job = 0; job < jobs_ && job <= failed_job_; ++job)
      sum = add_items(sum, extents_[(job * plan_.spans.size()) + span]);
    return sum;
  }

  [[noreturn]] void raise_failure() const {
    if (exception_) std::rethrow_exception(exception_);
    if (status_ < 0) throw MemoryError("not enough memory for the intermediate results of one block of rows");
    const FailureSite& site = plan_.failures.at(status_ - 1);
    if (site.overload) throw Overload(*site.overload);
    const bool is_relative = site.span && plan_.spans[*site.span].block_relative;
    site.raise_at(failed_row_ + (is_relative ? total(*site.span) : 0));
  }

  const PipelinePlan& plan_;
  HostKernels kernels_;
  Pass pass_;
  Frame& frame_;
  std::int64_t most_threads_;
  std::thread::id caller_ = std::this_thread::get_id();
  const Blocks& blocks_;
  std::span<const std::int64_t> sample_;
  std::int64_t tasks_;
  std::int64_t jobs_;
  /// For each job, its items in each span, unless the joiner adds them up.
  std::vector<std::int64_t> extents_;
  std::vector<Buffer> partials_;
  std::optional<Joiner> joiner_;
  std::optional<Tally> tally_;
  std::vector<std::int64_t> words_;
  std::vector<void*> pointers_;
  std::atomic<std::int64_t> next_job_ = 0;

  std::mutex failure_mutex_;
  std::atomic<std::int64_t> failed_job_ = no_job;
  std::int64_t status_ = 0;
  std::int64_t failed_row_ = 0;
  std::exception_ptr exception_;
};

void run_kernels(const Module& module, const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning,
                 Frame& frame) {
  const std::int64_t task_bytes = bytes_of_partials(plan, frame);
  const Blocks blocks(module, plan, frame, choose_block_work(plan, frame, tuning, task_bytes));
  const auto run = [&](Pass pass, std::span<const std::int64_t> sample = {}) {
    PipelineRun(module, plan, kernels, tuning, frame, blocks, task_bytes, pass, sample).run();
  };
  if (plan.has_unknown_length()) {
    if (const auto sample = draw_sample(blocks.count()); !sample.empty()) run(Pass::sampling, sample);
  }
  try {
    run(Pass::growing);
  } catch (const LooksVast&) {
    run(Pass::counting);
    run(Pass::counted);
  }
}

void run_routine(const Module& module, const Routine& routine, const Frame& frame) {
  count(Counter::kernel_launches);
  const Node& node = module[routine.node];
  const auto operand = [&](int position) {
    return operand_buffer(module, node.operands[position], routine.views, frame);
  };
  const Buffer& result = frame.values[routine.node];
  ensure(node.op != Op::matmul || is_float(node.type.dtype), "simplification expands products of integers");
  if (node.op == Op::matmul) multiply_matrices(operand(0), operand(1), result);
  else sort_rows(operand(1), frame.evaluate(module[node.operands[0]].sizes[0]), result);
}

}  // namespace

void FailureSite::raise_at(std::int64_t row) const {
  Node{.origin = origin}.fail(failure.kind,
                              names_row ? fmt::format("{} at row {}", failure.message, row) : failure.message);
}

bool PipelinePlan::has_unknown_length() const {
  return std::ranges::any_of(columns, [&](const JoinedColumn& column) { return spans[column.span].block_relative; });
}

std::int64_t Parameter::value_in(const Frame& frame) const {
  if (stride_of) return frame.values[*stride_of].strides[axis] / unit;
  const auto value = size.evaluate(frame.sizes);
  ensure(value.has_value(), "a kernel's sizes are known before it runs");
  return value.value_or(0);
}

void run_pipeline(const Module& module, const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning,
                  Frame& frame) {
  for (const Obligation& obligation : plan.obligations) obligation.check(frame.sizes);
  Stopwatch stopwatch(module, plan, frame, {});
  allocate_results(module, plan, {}, frame);
  if (plan.routine) run_routine(module, *plan.routine, frame);
  else run_kernels(module, plan, kernels, tuning, frame);
  stopwatch.stop();
  release_buffers(plan, frame);
}

}  // namespace tracefuse::detail
