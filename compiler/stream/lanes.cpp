#include "lanes.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "tracefuse/runtime/interrupts.h"
#include "tracefuse/runtime/preferences.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

// Bounds the results that wait for an earlier one.
constexpr std::size_t most_ahead_per_lane = 2;

class Lanes {
 public:
  explicit Lanes(const LaneWork& work) : work_(work), end_(work.chunks) {}

  void run() {
    const std::size_t count = std::min(work_.lanes, work_.chunks);
    // Where lanes keep every core busy, kernels that spread out would only wait for each other.
    const bool fill_cores = std::cmp_greater_equal(count, thread_count()) && work_.chunks >= 4 * count;
    std::vector<std::jthread> threads;
    try {
      for (std::size_t lane = 0; lane < count; ++lane) {
        threads.emplace_back([this, fill_cores, &context = DispatchContext::current()] {
          const UsingContext using_context(context);
          if (fill_cores) keep_kernels_on_this_thread();
          while (step()) {
          }
        });
      }
      while (const auto taken = wait_a_little()) work_.watch(*taken);
    } catch (...) {
      fail(0, std::current_exception());
    }
    threads.clear();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // Nothing once all is done.
  std::optional<std::size_t> wait_a_little() {
    std::unique_lock lock(mutex_);
    return done_.wait_for(lock, interrupt_interval, [&] { return taken_ >= end_; }) ? std::nullopt
                                                                                    : std::optional(taken_);
  }

  void fail(std::size_t chunk, std::exception_ptr error) {
    const std::scoped_lock lock(mutex_);
    if (chunk < end_ || !error_) {
      end_ = chunk;
      std::swap(error_, error);
    }
    room_.notify_all();
    done_.notify_all();
  }

  std::optional<std::size_t> claim() {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return next_ >= end_ || next_ < taken_ + (most_ahead_per_lane * work_.lanes); });
    return next_ < end_ ? std::optional(next_++) : std::nullopt;
  }

  bool step() {
    std::unique_lock turn(turn_);
    const auto chunk = claim();
    if (!chunk) return false;
    try {
      if (work_.may_overlap(*chunk)) turn.unlock();
      Stream::Values feeds = work_.read(*chunk);
      if (turn) turn.unlock();
      hand_in(*chunk, work_.compute(*chunk, std::move(feeds)));
    } catch (...) {
      fail(*chunk, std::current_exception());
    }
    return true;
  }

  // Whoever finds the next result in order takes it, with no lock held.
  void hand_in(std::size_t chunk, Stream::Values results) {
    std::unique_lock lock(mutex_);
    waiting_.emplace(chunk, std::move(results));
    while (auto next = waiting_.extract(taken_)) {
      lock.unlock();
      work_.take(next.mapped());
      next = {};
      lock.lock();
      if (++taken_ >= end_) done_.notify_all();
      room_.notify_all();
    }
  }

  const LaneWork& work_;
  /// Held from claiming a chunk until its read may overlap with the next.
  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable done_;
  std::size_t next_ = 0;
  std::size_t taken_ = 0;
  /// The number of chunks, or the lowest that has failed.
  std::size_t end_;
  std::exception_ptr error_;
  std::map<std::size_t, Stream::Values> waiting_;
};

}  // namespace

void run_lanes(const LaneWork& work) { Lanes(work).run(); }

}  // namespace tracefuse::detail
