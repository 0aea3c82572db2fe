#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "driver.h"
#include "tracefuse/ir/device.h"

namespace tracefuse::detail {

/// One GPU: its primary context, our stream on it, and its memory pool. All work is queued on that stream, so
/// memory that was let go can be reused at once. Thread-safe, and never destroyed, since results may outlive statics.
class Gpu {
 public:
  struct Dimensions {
    std::int64_t blocks = 1;
    std::int64_t threads = 1;
    std::int64_t shared_bytes = 0;
  };

  static Gpu& of(Device device);
  static int count();
  /// Opens no context.
  static std::string name(int ordinal);

  /// As in sm_90.
  [[nodiscard]] int capability() const { return capability_; }
  [[nodiscard]] int multiprocessors() const { return multiprocessors_; }
  [[nodiscard]] void* stream() const { return stream_; }

  /// Throws MemoryError.
  std::shared_ptr<void> allocate(std::size_t bytes);
  std::size_t set_pool_limit(std::size_t bytes);

  /// These two wait.
  void upload(void* to, const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes);
  /// `fill` writes up to `pinned_bytes` into page-locked memory, from where they travel while the next are filled.
  void upload_through_pinned(void* to, std::size_t bytes, const std::function<void(void*)>& fill);
  static constexpr std::int64_t pinned_bytes = std::int64_t{4} << 20U;
  void copy(void* to, const void* from, std::size_t bytes);
  void zero(void* address, std::size_t bytes);

  /// Loads a cubin or PTX.
  std::shared_ptr<void> load(const std::string& image);
  void* function(void* module, const std::string& name);
  /// The kernel takes one structure.
  void launch(void* function, const Dimensions& dimensions, void* argument);

  /// Lets another library queue a kernel on our stream. `queue` says whether it did, and so does this.
  bool launch_by_library(const std::function<bool()>& queue);
  void wait();
  /// These two report no error, so that they can run while memory is let go.
  void wait_quietly() noexcept;
  void wait_for_all_streams() noexcept;
  /// Makes later work on one stream wait for what is queued on another.
  void order(void* first, void* then);
  /// Keeps other libraries' arrays alive until the work queued so far has ended.
  void hold(std::vector<std::shared_ptr<void>> owners);

 private:
  class Current;
  struct Block {
    void* start = nullptr;
    std::size_t bytes = 0;
  };
  struct GiveBack {
    Gpu* gpu;
    std::size_t bytes;
    void operator()(void* start) const;
  };
  struct Held {
    std::shared_ptr<void> event;
    std::vector<std::shared_ptr<void>> owners;
  };
  struct Pinned {
    void* start = nullptr;
    /// Follows the last copy from it.
    std::shared_ptr<void> event;
  };

  explicit Gpu(Device device);
  std::shared_ptr<void> record_event(void* stream);
  void release_finished();
  void trim_pool(std::size_t limit) noexcept;

  const Driver& driver_;
  Device device_;
  int capability_ = 0;
  int multiprocessors_ = 0;
  void* context_ = nullptr;
  void* stream_ = nullptr;
  std::atomic<bool> has_queued_kernels_ = false;

  std::mutex mutex_;
  std::atomic<std::size_t> pool_limit_ = 0;
  std::list<Block> idle_;  // most recently used first
  std::size_t idle_bytes_ = 0;
  std::deque<Held> held_;

  std::mutex pinned_mutex_;
  std::array<Pinned, 2> pinned_;  // the one to use next first
};

}  // namespace tracefuse::detail
