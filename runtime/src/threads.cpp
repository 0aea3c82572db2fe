// A small pool of our own. oneTBB's has no threads left in a forked child, and ThreadSanitizer cannot see its locks.

#include "tracefuse/runtime/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "tracefuse/runtime/environment.h"

namespace tracefuse::detail {
namespace {

constexpr int most_threads = 1024;
// The next pipeline usually starts sooner than a sleeping thread would wake.
constexpr std::chrono::microseconds time_before_sleep(200);
constexpr int pauses_between_yields = 32;

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, most_threads);
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

template <class Condition>
bool comes_soon(const Condition& holds) {
  if (holds()) return true;
  const auto end = std::chrono::steady_clock::now() + time_before_sleep;
  while (std::chrono::steady_clock::now() < end) {
    for (int pause = 0; pause < pauses_between_yields; ++pause) {
      if (holds()) return true;
      relax();
    }
    std::this_thread::yield();
  }
  return false;
}

struct Job {
  const std::function<void()>& worker;
  /// How many more helpers may join.
  int places;
  /// The caller's rounding and treatment of subnormals, or else the bits would depend on the thread.
  femode_t arithmetic{};
  std::atomic<int> helpers = 0;
  std::exception_ptr error{};
};

class Team {
 public:
  void run(int helpers, const std::function<void()>& worker) {
    Job job{worker, helpers};
    fegetmode(&job.arithmetic);
    {
      const auto held = lock();
      hire(helpers);
      open_.push_back(&job);
      has_work_ = true;
    }
    for (int helper = 0; helper < helpers; ++helper) work_arrived_.notify_one();
    work(job);
    close(job);
    const auto has_ended = [&] { return job.helpers == 0; };
    if (!comes_soon(has_ended)) {
      auto held = lock();
      helper_left_.wait(held, has_ended);
    }
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  // It is held for moments, so a thread that slept on it would lose far more than it waited for.
  std::unique_lock<std::mutex> lock() {
    std::unique_lock held(mutex_, std::defer_lock);
    if (!comes_soon([&] { return held.try_lock(); })) held.lock();
    return held;
  }

  void hire(int wanted) {
    try {
      for (; hired_ < wanted; ++hired_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      return;  // with fewer threads, the results are the same
    }
  }

  void work(Job& job) {
    try {
      job.worker();
    } catch (...) {
      const auto held = lock();
      if (!job.error) job.error = std::current_exception();
    }
  }

  void close(Job& job) {
    const auto held = lock();
    std::erase(open_, &job);
    has_work_ = !open_.empty();
  }

  Job& next_job() {
    while (true) {
      const bool has_seen_work = comes_soon([&] { return has_work_.load(); });
      auto held = lock();
      if (!has_seen_work && open_.empty()) work_arrived_.wait(held);
      if (open_.empty()) continue;
      Job& job = *open_.front();
      if (--job.places == 0) open_.erase(open_.begin());
      has_work_ = !open_.empty();
      ++job.helpers;
      return job;
    }
  }

  [[noreturn]] void help() {
    pthread_setname_np(pthread_self(), "tracefuse");
    while (true) {
      Job& job = next_job();
      fesetmode(&job.arithmetic);
      work(job);
      // The job may be gone from here on. Taking the lock keeps its caller from missing the news.
      if (--job.helpers > 0) continue;
      lock().unlock();
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  std::vector<Job*> open_;
  std::atomic<bool> has_work_ = false;
  int hired_ = 0;
};

// Never destroyed: other threads may still be running programs at exit. A forked child starts a team of its own.
Team& team() {
  static Team* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&team()) Team; });
    return new Team;
  }();
  return *instance;
}

thread_local bool works_alone = false;

}  // namespace

int thread_count() {
  static const auto count = number_from_environment("TRACEFUSE_NUM_THREADS", 1, most_threads).value_or(usable_cores());
  return static_cast<int>(count);
}

void keep_kernels_on_this_thread() { works_alone = true; }

void run_workers(std::int64_t most, const std::function<void()>& worker) {
  const int count = static_cast<int>(std::min<std::int64_t>(most, works_alone ? 1 : thread_count()));
  if (count <= 1) worker();
  else team().run(count - 1, worker);
}

void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task, std::int64_t most) {
  std::atomic<std::int64_t> next = 0;
  run_workers(std::min(count, most), [&] {
    for (std::int64_t number = next++; number < count; number = next++) task(number);
  });
}

}  // namespace tracefuse::detail
