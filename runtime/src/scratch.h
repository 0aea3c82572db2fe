#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace tracefuse::detail {

/// One thread's memory for the intermediates of a block. It is reused from block to block, so it stays in cache.
class Scratch {
 public:
  static Scratch& of_this_thread();
  /// The `Reserve` that kernels call.
  static void* reserve(Scratch* scratch, std::int64_t slot, std::int64_t count, std::int64_t item_size) noexcept;

  [[nodiscard]] const void* data(int slot) const { return slots_.at(slot).memory.get(); }
  /// Lets go of slots that an unusually large block made grow.
  void shrink();

 private:
  struct Slot {
    std::shared_ptr<void> memory;
    std::int64_t capacity = -1;
  };

  std::vector<Slot> slots_;
};

}  // namespace tracefuse::detail
