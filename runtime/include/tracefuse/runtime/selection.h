#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tracefuse/runtime/backend_array.h"

namespace tracefuse::detail {

/// A number for each item of an array: `offset` plus its position times `strides`, or that entry of `table`.
struct Positions {
  std::int64_t offset = 0;
  std::vector<std::int64_t> strides{};
  std::shared_ptr<const std::vector<std::int64_t>> table{};

  [[nodiscard]] std::int64_t at(std::span<const std::int64_t> item) const;
};

/// Where each item of an indexed array lies in its source. Any chain of keys and transposes composes into one.
struct Selection {
  std::vector<std::int64_t> shape;
  /// For each axis of the source.
  std::vector<Positions> axes{};

  static Selection whole(std::vector<std::int64_t> shape);

  /// The step may be negative.
  void slice(std::size_t axis, const Range& range);
  /// Removes an axis of size 1.
  void drop(std::size_t axis);
  void insert(std::size_t axis);
  void transpose(std::span<const std::size_t> order);
  /// Replaces the axes `taken` by those of `picked`, which says where along each of them its items are. The new axes
  /// stand before the kept one numbered `place`.
  void take(std::span<const std::size_t> taken, const Selection& picked, std::size_t place);

  [[nodiscard]] std::int64_t count() const;
};

/// Calls `visit` with each position in `shape`, in row-major order.
template <class Visit>
void for_each_item(std::span<const std::int64_t> shape, Visit visit) {
  for (const std::int64_t size : shape) {
    if (size == 0) return;
  }
  std::vector<std::int64_t> item(shape.size());
  for (bool goes_on = true; goes_on;) {
    visit(std::span<const std::int64_t>(item));
    goes_on = false;
    for (std::size_t axis = shape.size(); !goes_on && axis-- > 0;) {
      goes_on = ++item[axis] < shape[axis];
      if (!goes_on) item[axis] = 0;
    }
  }
}

/// The selected items of a buffer, on its device: a view where strides can say it, and otherwise a copy.
Buffer selected(const Buffer& buffer, const Selection& selection);
/// The same, always as a row-major copy.
Buffer gathered(const Buffer& buffer, const Selection& selection);

/// One read that a source supports, and what is left to do in memory.
struct SplitKey {
  ReadRequest request;
  std::vector<std::int64_t> read_shape;
  Selection remainder;
};

/// The selection must have items.
SplitKey split(const Selection& selection, IndexingSupport support);
/// What an outer key selects.
Selection selection_of(std::span<const AxisKey> axes);

}  // namespace tracefuse::detail
