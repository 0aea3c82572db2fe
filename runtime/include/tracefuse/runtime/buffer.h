#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tracefuse/ir/dtype.h"

namespace tracefuse {

/// A strided view of numbers in host memory. `owner` keeps the memory alive, unless it is borrowed.
struct Buffer {
  void* data = nullptr;
  DType dtype = DType::float64;
  std::vector<std::int64_t> shape{};
  /// In bytes.
  std::vector<std::int64_t> strides{};
  /// Whether the bytes of each item are in the opposite order to the host's.
  bool swapped = false;
  std::shared_ptr<void> owner{};

  /// Row-major and uninitialised, from the pool. Throws MemoryError.
  static Buffer allocate(DType dtype, std::vector<std::int64_t> shape);
  /// Borrows row-major memory.
  static Buffer borrow(const void* data, DType dtype, std::vector<std::int64_t> shape);

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] bool is_contiguous() const;
};

namespace detail {
/// A row-major copy in the host's byte order.
Buffer packed_copy(const Buffer& buffer);
/// The same contiguous memory under another shape.
Buffer reshaped(const Buffer& buffer, std::vector<std::int64_t> shape);
/// `count` items of a one-dimensional buffer.
Buffer subrange(const Buffer& buffer, std::int64_t first, std::int64_t count);
/// An item of a one-dimensional buffer of integers.
std::int64_t integer_at(const Buffer& buffer, std::int64_t position);

/// What generated code assumes of a buffer. Strides that it does not assume are run-time arguments.
struct Layout {
  static constexpr int no_axis = -1;

  DType stored = DType::float64;
  bool contiguous = true;
  /// The axis whose neighbours are adjacent in memory.
  int unit_axis = no_axis;
  /// Whether some stride is not a whole number of items, as in a field of a packed structure.
  bool byte_strides = false;
  bool swapped = false;

  static Layout of(const Buffer& buffer);
  friend bool operator==(const Layout&, const Layout&) = default;
};
}  // namespace detail

}  // namespace tracefuse
