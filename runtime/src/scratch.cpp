#include "scratch.h"

#include <exception>

#include "memory_pool.h"
#include "tracefuse/runtime/guard_pages.h"

namespace tracefuse::detail {
namespace {

constexpr std::int64_t largest_kept_slot = 1 << 20;
// Kernels may touch a whole vector at the last item of a slot.
constexpr std::int64_t widest_vector = 64;
constexpr std::int64_t largest_request = std::int64_t{1} << 56U;

}  // namespace

Scratch& Scratch::of_this_thread() {
  thread_local Scratch scratch;
  return scratch;
}

void* Scratch::reserve(Scratch* scratch, std::int64_t slot, std::int64_t count, std::int64_t item_size) noexcept {
  if (count < 0 || count > largest_request) return nullptr;
  const std::int64_t bytes = count * item_size;
  try {
    if (slot >= std::ssize(scratch->slots_)) scratch->slots_.resize(slot + 1);
    Slot& held = scratch->slots_[slot];
    if (guard_pages() != GuardPages::none) {
      held = {allocate_guarded(bytes + widest_vector)};
    } else if (held.capacity < bytes) {
      const std::int64_t capacity = bytes + (bytes / 4);
      held = {};
      held = {allocate_bytes(capacity + widest_vector), capacity};
    }
    return held.memory.get();
  } catch (const std::exception&) {
    return nullptr;
  }
}

void Scratch::shrink() {
  for (Slot& slot : slots_) {
    if (slot.capacity > largest_kept_slot) slot = {};
  }
}

}  // namespace tracefuse::detail
