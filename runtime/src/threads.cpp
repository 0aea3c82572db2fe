#include "tracefuse/runtime/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "tracefuse/runtime/environment.h"

namespace tracefuse::detail {
namespace {

constexpr int most_threads = 1024;

int configured_threads() {
  return static_cast<int>(
      number_from_environment("TRACEFUSE_NUM_THREADS", 1, most_threads).value_or(tbb::info::default_concurrency()));
}

struct Team {
  Team() {
    if (size > tbb::info::default_concurrency())
      oversubscription.emplace(tbb::global_control::max_allowed_parallelism, size);
  }

  int size = configured_threads();
  std::optional<tbb::global_control> oversubscription;
  tbb::task_arena arena{size};
};

// Never destroyed: other threads may still be running programs at exit.
Team& team() {
  static Team* const instance = new Team;
  return *instance;
}

thread_local bool works_alone = false;

}  // namespace

int thread_count() { return team().size; }
void keep_kernels_on_this_thread() { works_alone = true; }

void run_workers(std::int64_t most, const std::function<void()>& worker) {
  const int count = static_cast<int>(std::min<std::int64_t>(most, works_alone ? 1 : team().size));
  if (count <= 1) {
    worker();
    return;
  }
  team().arena.execute([&] { tbb::parallel_for(0, count, [&](int) { worker(); }, tbb::simple_partitioner()); });
}

void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  std::atomic<std::int64_t> next = 0;
  run_workers(count, [&] {
    for (std::int64_t number = next++; number < count; number = next++) task(number);
  });
}

}  // namespace tracefuse::detail
