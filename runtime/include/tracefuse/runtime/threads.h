#pragma once

#include <cstdint>
#include <functional>
#include <limits>

namespace tracefuse::detail {

/// How many threads kernels run on.
int thread_count();
/// From now on, what this thread runs uses no others. Results do not depend on that.
void keep_kernels_on_this_thread();

/// Calls `worker` on up to `most` threads at once, this one included, and returns when all calls have.
/// It may be called on this thread alone, so each call goes on until no work is left, and waits for none that has not
/// started.
void run_workers(std::int64_t most, const std::function<void()>& worker);

/// Calls `task` with each number below `count`, on up to `most` threads.
void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task,
               std::int64_t most = std::numeric_limits<std::int64_t>::max());

}  // namespace tracefuse::detail
