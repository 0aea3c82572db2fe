#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tracefuse/ir/device.h"
#include "tracefuse/ir/scalar.h"

namespace tracefuse {

/// A strided view of numbers in the memory of `device`. `owner` keeps the memory alive, unless it is borrowed.
struct Buffer {
  void* data = nullptr;
  DType dtype = DType::float64;
  std::vector<std::int64_t> shape{};
  /// In bytes.
  std::vector<std::int64_t> strides{};
  /// Whether the bytes of each item are in the opposite order to the host's.
  bool swapped = false;
  std::shared_ptr<void> owner{};
  Device device{};
  /// The first and last of offsets on a GPU, where they are known. They spare each call a wait.
  std::optional<std::pair<std::int64_t, std::int64_t>> ends{};
  /// A program that writes this argument refuses it.
  bool is_read_only = false;

  /// Row-major and uninitialised, from the device's pool. Throws MemoryError.
  static Buffer allocate(DType dtype, std::vector<std::int64_t> shape, Device device = {});
  /// Borrows row-major memory.
  static Buffer borrow(const void* data, DType dtype, std::vector<std::int64_t> shape, Device device = {});

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] bool is_contiguous() const;
  /// Whether it only stands in for a buffer that is not needed.
  [[nodiscard]] bool is_absent() const { return data == nullptr && shape.empty(); }
};

namespace detail {
/// Copies between host buffers of one shape and dtype, which do not overlap.
void copy_items(const Buffer& to, const Buffer& from);
/// A row-major copy in the host's byte order, on the same device.
Buffer packed_copy(const Buffer& buffer);
/// The same, on another device. A copy to the host waits for the work that fills `buffer`.
Buffer transferred(const Buffer& buffer, Device device);
/// False where no byte is in both. It tells apart columns and fields of one array, but not every interleaving.
bool may_overlap(const Buffer& a, const Buffer& b);
/// False where no byte is in two items.
bool may_overlap_itself(const Buffer& buffer);
/// The bytes that a buffer with items spans, counted from its first item.
std::pair<std::int64_t, std::int64_t> byte_range(const Buffer& buffer);
/// The same contiguous memory under another shape.
Buffer reshaped(const Buffer& buffer, std::vector<std::int64_t> shape);
/// `count` items of a one-dimensional buffer.
Buffer subrange(const Buffer& buffer, std::int64_t first, std::int64_t count);
/// An item of a buffer that is contiguous or has one dimension.
Scalar item_at(const Buffer& buffer, std::int64_t position);
inline std::int64_t integer_at(const Buffer& buffer, std::int64_t position) {
  return item_at(buffer, position).as<std::int64_t>();
}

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
  /// Whether it is a single number of the host, which a GPU gets as an argument of each launch.
  bool by_value = false;

  static Layout of(const Buffer& buffer);
  /// As the buffers that a program makes are.
  [[nodiscard]] bool is_packed() const { return contiguous && !swapped && !by_value; }
  friend bool operator==(const Layout&, const Layout&) = default;
};
}  // namespace detail

}  // namespace tracefuse
