#include "memory_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>

#include "memory_limit.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/guard_pages.h"
#include "tracefuse/runtime/headroom.h"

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
constexpr std::size_t claimed_between_checks = std::size_t{128} << 20U;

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
        claimed_[mapping.start] = 0;
        return mapping;
      }
    }
    if (bytes > memory_limit()) out_of_memory(bytes);
    void* start = map(bytes);
    if (start == nullptr) {
      trim(0);
      start = map(bytes);
    }
    if (start == nullptr) out_of_memory(bytes);
    const std::scoped_lock lock(mutex_);
    claimed_[start] = 0;
    return {start, bytes};
  }

  void claim(void* start, std::size_t bytes) {
    if (try_to_claim(start, bytes)) return;
    trim(0);
    if (!try_to_claim(start, bytes)) out_of_memory(bytes);
  }

  void give_back(Mapping mapping) {
    {
      const std::scoped_lock lock(mutex_);
      claimed_.erase(mapping.start);
      // One that is too large to keep goes first, and so alone.
      idle_.insert(mapping.bytes > cap_ ? idle_.end() : idle_.begin(), mapping);
      idle_bytes_ += mapping.bytes;
    }
    trim(cap_);
  }

  void trim(std::size_t limit) {
    const std::scoped_lock lock(mutex_);
    while (idle_bytes_ > limit || idle_.size() > most_idle_blocks) {
      munmap(idle_.back().start, idle_.back().bytes);
      idle_bytes_ -= idle_.back().bytes;
      idle_.pop_back();
    }
  }

 private:
  bool try_to_claim(void* start, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto block = claimed_.find(start);
    if (block == claimed_.end() || block->second >= bytes) return true;
    const std::size_t more = bytes - block->second;
    claimed_since_check_ += more;
    if (claimed_since_check_ >= claimed_between_checks) {
      const auto fits_beside = [&](const auto& part_of) {
        std::size_t wanted = more;
        for (const auto& [other, claimed] : claimed_) wanted += part_of(other, claimed);
        return has_memory_for(wanted);
      };
      // What has been written is held already, but finding out takes longer.
      if (!fits_beside([](void*, std::size_t all) { return all; }) && !fits_beside(untouched_bytes)) return false;
      claimed_since_check_ = 0;
    }
    block->second = bytes;
    return true;
  }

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

  const std::size_t cap_ = configured_cap();
  std::mutex mutex_;
  std::list<Mapping> idle_;  // most recently used first
  std::size_t idle_bytes_ = 0;
  /// For each block in use, the bytes that are to be filled.
  std::map<void*, std::size_t> claimed_;
  std::size_t claimed_since_check_ = 0;
};

// Never destroyed: results may outlive every static.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

}  // namespace

bool has_headroom(std::size_t bytes) {
  void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

void require_headroom(std::size_t bytes) {
  if (has_headroom(bytes)) return;
  pool().trim(0);
  if (!has_headroom(bytes)) out_of_memory(bytes);
}

std::shared_ptr<void> allocate_bytes(std::size_t bytes) {
  std::shared_ptr<void> memory = allocate_room(bytes);
  claim_room(memory.get(), bytes);
  return memory;
}

void claim_room(void* room, std::size_t first_bytes) {
  if (first_bytes >= smallest_pooled) pool().claim(room, first_bytes);
}

std::shared_ptr<void> allocate_room(std::size_t bytes) {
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
