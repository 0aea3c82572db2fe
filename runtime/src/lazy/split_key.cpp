// Splitting a selection into one read that a source supports, and a remainder that is done in memory.

#include <algorithm>
#include <numeric>

#include "tracefuse/runtime/selection.h"

namespace tracefuse::detail {
namespace {

using Integers = std::vector<std::int64_t>;

// The shape, with 1 for each axis that none of `axes` depends on.
Integers spanned_shape(const Selection& selection, std::span<const std::size_t> axes) {
  Integers shape = selection.shape;
  for (std::size_t own = 0; own < shape.size(); ++own) {
    if (std::ranges::all_of(axes, [&](std::size_t axis) { return selection.axes[axis].strides[own] == 0; }))
      shape[own] = 1;
  }
  return shape;
}

// Numbers the items of `shape` in row-major order, whatever the position along its axes of size 1.
Positions numbering(const Integers& shape) {
  Positions positions{0, Buffer::borrow(nullptr, DType::uint8, shape).strides};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) positions.strides[axis] *= shape[axis] > 1 ? 1 : 0;
  return positions;
}

Integers values_of(const Positions& positions, const Integers& shape) {
  Integers values;
  for_each_item(shape, [&](std::span<const std::int64_t> item) { values.push_back(positions.at(item)); });
  return values;
}

// The shortest range that holds ascending positions.
Range enclosing(const Integers& positions) {
  std::int64_t step = 0;
  for (const std::int64_t each : positions) step = std::gcd(step, each - positions.front());
  step = std::max<std::int64_t>(step, 1);
  return {positions.front(), ((positions.back() - positions.front()) / step) + 1, step};
}

/// What is read along one axis, and where the items are in that.
struct AxisRead {
  AxisKey key;
  Positions remainder;
};

// A negative step is a forward read, reversed.
AxisRead read_range(const Positions& positions, const Integers& shape) {
  Range range{positions.offset, 1};
  Positions remainder{0, Integers(shape.size())};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (positions.strides[axis] == 0 || shape[axis] == 1) continue;
    range = {positions.offset, shape[axis], positions.strides[axis]};
    remainder.strides[axis] = range.step < 0 ? -1 : 1;
    if (range.step > 0) continue;
    range = {range.last(), range.count, -range.step};
    remainder.offset = range.count - 1;
  }
  return {range, std::move(remainder)};
}

/// The positions that a table names along one axis.
struct Lookup {
  std::size_t axis;
  Integers shape;
  Integers values;
  Integers distinct;

  Lookup(const Selection& selection, std::size_t source)
      : axis(source),
        shape(spanned_shape(selection, {&source, 1})),
        values(values_of(selection.axes[source], shape)),
        distinct(values) {
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  }

  /// How many times as much a range would read.
  [[nodiscard]] double saving() const {
    return static_cast<double>(enclosing(distinct).count) / static_cast<double>(distinct.size());
  }

  [[nodiscard]] AxisRead read(bool as_vector) const {
    const Range range = enclosing(distinct);
    as_vector = as_vector && range.count != std::ssize(distinct);
    Positions remainder = numbering(shape);
    Integers places(values.size());
    std::ranges::transform(values, places.begin(), [&](std::int64_t value) -> std::int64_t {
      return as_vector ? std::ranges::lower_bound(distinct, value) - distinct.begin()
                       : (value - range.start) / range.step;
    });
    const bool is_as_read = values == distinct && (as_vector || range.count == std::ssize(distinct));
    if (!is_as_read) remainder.table = std::make_shared<const Integers>(std::move(places));
    return {as_vector ? AxisKey(distinct) : AxisKey(range), std::move(remainder)};
  }
};

std::int64_t count_of(const AxisKey& key) {
  const auto* range = std::get_if<Range>(&key);
  return range != nullptr ? range->count : std::ssize(std::get<Integers>(key));
}

}  // namespace

SplitKey split(const Selection& selection, IndexingSupport support) {
  std::vector<Lookup> lookups;
  std::vector<std::size_t> looked_up;
  double outer_count = 1;
  for (std::size_t axis = 0; axis < selection.axes.size(); ++axis) {
    if (!selection.axes[axis].table) continue;
    outer_count *= static_cast<double>(lookups.emplace_back(selection, axis).distinct.size());
    looked_up.push_back(axis);
  }
  const Selection points{spanned_shape(selection, looked_up)};

  SplitKey result{{}, {}, {selection.shape}};
  result.request.is_vectorized =
      support == IndexingSupport::vectorized && static_cast<double>(points.count()) < outer_count;
  if (result.request.is_vectorized) {
    result.read_shape.push_back(points.count());
    result.remainder.axes.push_back(numbering(points.shape));
  }
  const auto best = std::ranges::max_element(lookups, {}, &Lookup::saving);
  for (std::size_t axis = 0; axis < selection.axes.size(); ++axis) {
    const auto lookup = std::ranges::find(lookups, axis, &Lookup::axis);
    if (lookup != lookups.end() && result.request.is_vectorized) {
      result.request.axes.emplace_back(values_of(selection.axes[axis], points.shape));
      continue;
    }
    const bool as_vector =
        support >= IndexingSupport::outer || (support == IndexingSupport::outer_1vector && lookup == best);
    AxisRead read =
        lookup == lookups.end() ? read_range(selection.axes[axis], selection.shape) : lookup->read(as_vector);
    result.read_shape.push_back(count_of(read.key));
    result.request.axes.push_back(std::move(read.key));
    result.remainder.axes.push_back(std::move(read.remainder));
  }
  return result;
}

}  // namespace tracefuse::detail
