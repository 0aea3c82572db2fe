#include "gpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail {
namespace {

// Bounds the search for a block that fits.
constexpr std::size_t most_idle_blocks = 256;

int handle_of(int ordinal) {
  int handle = 0;
  Driver::get().check(Driver::get().device(&handle, ordinal), "finding a GPU");
  return handle;
}

}  // namespace

/// Makes the context current while it lives. If that fails, so does the next call, which reports the cause.
class Gpu::Current {
 public:
  explicit Current(const Gpu& gpu) : driver_(gpu.driver_), is_pushed_(driver_.push_context(gpu.context_) == 0) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    void* popped = nullptr;
    if (is_pushed_) driver_.pop_context(&popped);
  }

 private:
  const Driver& driver_;
  bool is_pushed_;
};

int Gpu::count() {
  int count = 0;
  Driver::get().check(Driver::get().device_count(&count), "counting the GPUs");
  return count;
}

Gpu& Gpu::of(Device device) {
  static std::mutex mutex;
  static auto& gpus = *new std::map<Device, Gpu*>;
  const std::scoped_lock lock(mutex);
  if (const auto found = gpus.find(device); found != gpus.end()) return *found->second;
  if (device.is_host()) throw ValueError("this needs a CUDA device, not the host");
  if (const int present = count(); device.ordinal() >= present)
    throw DeviceError(fmt::format("there is no {}: the driver sees {} GPUs, numbered from 0", device.str(), present));
  return *gpus.emplace(device, new Gpu(device)).first->second;
}

Gpu::Gpu(Device device) : driver_(Driver::get()), device_(device) {
  const auto check = [&](int result) { driver_.check(result, "opening the GPU"); };
  const int handle = handle_of(device.ordinal());
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver_.device_attribute(&value, which, handle));
    return value;
  };
  capability_ = (10 * attribute(Driver::capability_major)) + attribute(Driver::capability_minor);
  multiprocessors_ = attribute(Driver::multiprocessors);
  std::size_t memory = 0;
  check(driver_.device_memory(&memory, handle));
  pool_limit_ = memory / 4;
  check(driver_.retain_context(&context_, handle));
  const Current current(*this);
  // A blocking stream is ordered with the legacy one, where CuPy and PyTorch work by default.
  check(driver_.create_stream(&stream_, 0));
}

std::string Gpu::name(int ordinal) {
  std::array<char, 256> name{};
  Driver::get().check(Driver::get().device_name(name.data(), name.size() - 1, handle_of(ordinal)), "naming a GPU");
  return name.data();
}

std::shared_ptr<void> Gpu::allocate(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 1);  // the driver refuses zero
  {
    std::unique_lock lock(mutex_);
    const auto fits = [&](const Block& idle) { return idle.bytes >= bytes && idle.bytes <= bytes + (bytes / 4); };
    if (const auto found = std::ranges::find_if(idle_, fits); found != idle_.end()) {
      const Block block = *found;
      idle_.erase(found);
      idle_bytes_ -= block.bytes;
      lock.unlock();
      return {block.start, GiveBack{this, block.bytes}};
    }
  }
  const Current current(*this);
  void* start = nullptr;
  int result = driver_.allocate(&start, bytes);
  if (result == Driver::out_of_memory) {
    wait();
    trim_pool(0);
    result = driver_.allocate(&start, bytes);
  }
  if (result == Driver::out_of_memory)
    throw MemoryError(fmt::format("cannot allocate {} bytes on {}: it is out of memory", bytes, device_.str()));
  driver_.check(result, "allocating memory");
  return {start, GiveBack{this, bytes}};
}

void Gpu::GiveBack::operator()(void* start) const {
  {
    const std::scoped_lock lock(gpu->mutex_);
    gpu->idle_.push_front({start, bytes});
    gpu->idle_bytes_ += bytes;
  }
  gpu->trim_pool(gpu->pool_limit_);
}

// Errors are ignored: this also runs at exit and in forked children.
void Gpu::trim_pool(std::size_t limit) noexcept {
  std::list<Block> surplus;
  {
    const std::scoped_lock lock(mutex_);
    while (idle_bytes_ > limit || idle_.size() > most_idle_blocks) {
      idle_bytes_ -= idle_.back().bytes;
      surplus.splice(surplus.end(), idle_, std::prev(idle_.end()));
    }
  }
  if (surplus.empty()) return;
  // The driver does not promise to wait for the kernels that use what it frees.
  wait_for_all_streams();
  const Current current(*this);
  for (const Block& block : surplus) driver_.release(block.start);
}

std::size_t Gpu::set_pool_limit(std::size_t bytes) {
  const std::size_t earlier = pool_limit_.exchange(bytes);
  trim_pool(bytes);
  return earlier;
}

void Gpu::upload(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const Current current(*this);
  driver_.check(driver_.upload(to, from, bytes, stream_), "copying to the GPU");
  // The driver does not promise to have read even pageable memory when it returns.
  wait();
}

void Gpu::upload_through_pinned(void* to, std::size_t bytes, const std::function<void(void*)>& fill) {
  const Current current(*this);
  const std::scoped_lock lock(pinned_mutex_);
  Pinned& block = pinned_[0];
  if (block.start == nullptr) driver_.check(driver_.allocate_pinned(&block.start, pinned_bytes, 0), "pinning memory");
  if (block.event) driver_.check(driver_.wait_for_event(block.event.get()), "waiting for the GPU");
  fill(block.start);
  driver_.check(driver_.upload(to, block.start, bytes, stream_), "copying to the GPU");
  block.event = record_event(stream_);
  std::swap(pinned_[0], pinned_[1]);
}

void Gpu::download(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const Current current(*this);
  driver_.check(driver_.download(to, from, bytes, stream_), "copying to the host");
  wait();
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) {
  const Current current(*this);
  if (bytes > 0) driver_.check(driver_.copy(to, from, bytes, stream_), "copying on the GPU");
}

void Gpu::zero(void* address, std::size_t bytes) {
  const Current current(*this);
  driver_.check(driver_.fill(address, 0, bytes, stream_), "clearing memory");
}

std::shared_ptr<void> Gpu::load(const std::string& image) {
  const Current current(*this);
  void* module = nullptr;
  driver_.check(driver_.load_module(&module, image.c_str()), "loading a kernel");
  return {module, [this](void* loaded) {
            const Current again(*this);
            wait_quietly();
            driver_.unload_module(loaded);
          }};
}

void* Gpu::function(void* module, const std::string& name) {
  const Current current(*this);
  void* found = nullptr;
  driver_.check(driver_.find_function(&found, module, name.c_str()), "loading a kernel");
  return found;
}

void Gpu::launch(void* function, const Dimensions& dimensions, void* argument) {
  launch_by_library([&] {
    driver_.check(driver_.launch(function, dimensions.blocks, 1, 1, dimensions.threads, 1, 1, dimensions.shared_bytes,
                                 stream_, &argument, nullptr),
                  "launching a kernel");
    return true;
  });
}

bool Gpu::launch_by_library(const std::function<bool()>& queue) {
  const Current current(*this);
  if (!queue()) return false;
  has_queued_kernels_ = true;
  detail::count(Counter::kernel_launches);
  detail::count(Counter::cuda_launches);
  return true;
}

void Gpu::wait() {
  const Current current(*this);
  if (has_queued_kernels_.exchange(false)) detail::count(Counter::host_waits);
  driver_.check(driver_.wait_for_stream(stream_), "waiting for the GPU");
  release_finished();
}

void Gpu::wait_quietly() noexcept {
  const Current current(*this);
  driver_.wait_for_stream(stream_);
}

void Gpu::wait_for_all_streams() noexcept {
  const Current current(*this);
  driver_.wait_for_context();
}

std::shared_ptr<void> Gpu::record_event(void* stream) {
  void* handle = nullptr;
  driver_.check(driver_.create_event(&handle, Driver::event_without_timing), "creating an event");
  std::shared_ptr<void> event(handle, [this](void* created) {
    const Current current(*this);
    driver_.destroy_event(created);
  });
  driver_.check(driver_.record_event(handle, stream), "recording an event");
  return event;
}

void Gpu::order(void* first, void* then) {
  if (first == then) return;
  const Current current(*this);
  driver_.check(driver_.stream_await_event(then, record_event(first).get(), 0), "ordering two streams");
}

void Gpu::hold(std::vector<std::shared_ptr<void>> owners) {
  std::erase_if(owners, [](const auto& owner) { return !owner || std::get_deleter<GiveBack>(owner) != nullptr; });
  const Current current(*this);
  if (!owners.empty()) {
    Held held{record_event(stream_), std::move(owners)};
    const std::scoped_lock lock(mutex_);
    held_.push_back(std::move(held));
  }
  release_finished();
}

void Gpu::release_finished() {
  // Declared first, so that owners go after the lock: letting go of one may run Python code.
  std::vector<Held> finished;
  const std::scoped_lock lock(mutex_);
  while (!held_.empty() && driver_.query_event(held_.front().event.get()) != Driver::not_ready) {
    finished.push_back(std::move(held_.front()));
    held_.pop_front();
  }
}

}  // namespace tracefuse::detail
