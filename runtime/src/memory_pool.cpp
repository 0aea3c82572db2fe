#include "memory_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>

#include "memory_limit.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/guard_pages.h"

namespace tracefuse::detail {
namespace {

constexpr std::size_t alignment = 64;
constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = std::size_t{2} << 20U;
// Below this, malloc reuses its own memory.
constexpr std::size_t smallest_pooled = std::size_t{128} << 10U;
constexpr std::size_t largest_cap = std::size_t{1} << 30U;
constexpr std::int64_t most_megabytes = 1 << 30;
constexpr std::size_t most_idle_blocks = 64;

std::size_t round_up(std::size_t value, std::size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

std::size_t configured_cap() {
  const std::optional<std::int64_t> megabytes = number_from_environment("TRACEFUSE_POOL_MB", 0, most_megabytes);
  return megabytes ? static_cast<std::size_t>(*megabytes) << 20U : std::min(largest_cap, memory_limit() / 8);
}

struct Mapping {
  void* start = nullptr;
  std::size_t bytes = 0;
};

class Pool {
 public:
  Mapping take(std::size_t bytes) {
    bytes = round_up(bytes, bytes < huge_page ? page : huge_page);
    {
      const std::scoped_lock lock(mutex_);
      const auto fits = [&](const Mapping& idle) { return idle.bytes >= bytes && idle.bytes <= bytes + (bytes / 4); };
      if (const auto found = std::ranges::find_if(idle_, fits); found != idle_.end()) {
        const Mapping mapping = *found;
        idle_.erase(found);
        idle_bytes_ -= mapping.bytes;
        return mapping;
      }
    }
    require(bytes);
    void* start = map(bytes);
    if (start == nullptr) {
      trim(0);
      start = map(bytes);
    }
    if (start == nullptr) out_of_memory(bytes);
    return {start, bytes};
  }

  void require(std::size_t bytes) {
    if (has_memory_for(bytes)) return;
    trim(0);
    if (!has_memory_for(bytes)) out_of_memory(bytes);
  }

  void give_back(Mapping mapping) {
    if (mapping.bytes > cap_) {
      munmap(mapping.start, mapping.bytes);
      return;
    }
    {
      const std::scoped_lock lock(mutex_);
      idle_.push_front(mapping);
      idle_bytes_ += mapping.bytes;
    }
    trim(cap_);
  }

 private:
  // Huge pages need an aligned start, so map more and cut off the ends.
  static void* map(std::size_t bytes) {
    const std::size_t slack = bytes < huge_page ? 0 : huge_page;
    void* raw = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) return nullptr;
    if (slack == 0) return raw;
    const auto address = reinterpret_cast<std::uintptr_t>(raw);
    const std::size_t head = round_up(address, huge_page) - address;
    char* start = static_cast<char*>(raw) + head;
    if (head > 0) munmap(raw, head);
    munmap(start + bytes, slack - head);
    madvise(start, bytes, MADV_HUGEPAGE);
    return start;
  }

  void trim(std::size_t limit) {
    const std::scoped_lock lock(mutex_);
    while (idle_bytes_ > limit || idle_.size() > most_idle_blocks) {
      munmap(idle_.back().start, idle_.back().bytes);
      idle_bytes_ -= idle_.back().bytes;
      idle_.pop_back();
    }
  }

  const std::size_t cap_ = configured_cap();
  std::mutex mutex_;
  std::list<Mapping> idle_;  // most recently used first
  std::size_t idle_bytes_ = 0;
};

// Never destroyed: results may outlive every static.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

}  // namespace

void require_memory(std::size_t bytes) { pool().require(bytes); }

std::shared_ptr<void> allocate_bytes(std::size_t bytes) {
  if (guard_pages() != GuardPages::none) return allocate_guarded(bytes);
  const std::size_t padded = round_up(std::max(bytes, alignment), alignment);
  if (padded >= smallest_pooled) {
    const Mapping mapping = pool().take(padded);
    return {mapping.start, [mapping](void*) { pool().give_back(mapping); }};
  }
  void* memory = std::aligned_alloc(alignment, padded);
  if (memory == nullptr) out_of_memory(bytes);
  return {memory, std::free};
}

}  // namespace tracefuse::detail
