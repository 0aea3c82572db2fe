// NumPy's rules for a subscript, on known sizes.

#include "subscript.h"

#include <fmt/format.h>

#include <algorithm>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {
namespace {

using Integers = std::vector<std::int64_t>;

/// Positions along one axis.
struct Index {
  std::size_t axis;
  Integers shape;
  Integers values;
};

std::int64_t within(std::int64_t position, std::int64_t size) {
  if (position < -size || position >= size)
    throw IndexError(fmt::format("index {} is out of bounds for an axis of size {}", position, size));
  return position < 0 ? position + size : position;
}

const Buffer& numbers_of(const Array& key) {
  const Type& type = key.type();
  const bool is_dense = type.kind() != Kind::awkward && type.device().is_host();
  const bool is_mask = is_dense && type.dtype() == DType::bool_ && !type.shape().empty();
  if (!is_dense || (!is_mask && !is_integer(type.dtype())))
    throw IndexError(fmt::format("an index is an array of integers or booleans on the host, not {}", type.str()));
  return key.parts()[0];
}

std::size_t axes_taken(const LazyKey& key) {
  if (std::holds_alternative<NewAxis>(key) || std::holds_alternative<Ellipsis>(key)) return 0;
  const auto* array = std::get_if<Array>(&key);
  return array != nullptr && numbers_of(*array).dtype == DType::bool_ ? array->shape().size() : 1;
}

// A mask gives an index for each of its axes.
void add_indices(const Array& key, std::size_t axis, const Integers& shape, std::vector<Index>& indices) {
  const Buffer numbers = packed_copy(numbers_of(key));
  if (numbers.dtype != DType::bool_) {
    Index& index = indices.emplace_back(Index{axis, numbers.shape, Integers(numbers.count())});
    for (std::int64_t i = 0; i < numbers.count(); ++i) index.values[i] = within(integer_at(numbers, i), shape[axis]);
    return;
  }
  const auto covered = std::span(shape).subspan(axis, numbers.shape.size());
  if (!std::ranges::equal(numbers.shape, covered)) {
    throw IndexError(fmt::format("a mask of shape ({}) does not fit axes of ({})", fmt::join(numbers.shape, ", "),
                                 fmt::join(covered, ", ")));
  }
  std::vector<Integers> found(covered.size());
  const char* next = static_cast<const char*>(numbers.data);
  for_each_item(covered, [&](std::span<const std::int64_t> item) {
    if (*next++ == 0) return;
    for (std::size_t own = 0; own < item.size(); ++own) found[own].push_back(item[own]);
  });
  for (Integers& values : found) indices.push_back({axis++, {std::ssize(values)}, std::move(values)});
}

Selection broadcast(std::span<Index> indices) {
  Selection picked;
  for (const Index& index : indices) {
    if (index.shape.size() > picked.shape.size())
      picked.shape.insert(picked.shape.begin(), index.shape.size() - picked.shape.size(), 1);
    auto size = picked.shape.end() - std::ssize(index.shape);
    for (const std::int64_t own : index.shape) {
      if (own != 1 && *size != 1 && own != *size)
        throw IndexError(fmt::format("indices with {} and {} items along an axis cannot be broadcast", *size, own));
      if (own != 1) *size = own;
      ++size;
    }
  }
  for (Index& index : indices) {
    Integers strides = Buffer::borrow(nullptr, DType::uint8, index.shape).strides;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= index.shape[axis] > 1 ? 1 : 0;
    strides.insert(strides.begin(), picked.shape.size() - strides.size(), 0);
    picked.axes.push_back({0, std::move(strides), std::make_shared<const Integers>(std::move(index.values))});
  }
  return picked;
}

void take_each(Selection& selection, std::vector<Index>& indices) {
  for (std::size_t i = indices.size(); i-- > 0;) {
    const Index& index = indices[i];
    if (index.shape.size() > 1) throw IndexError("an outer index has one dimension");
    if (index.shape.empty()) {
      selection.slice(index.axis, {index.values[0], 1});
      selection.drop(index.axis);
    } else {
      selection.take({&index.axis, 1}, broadcast({&indices[i], 1}), index.axis);
    }
  }
}

bool is_advanced(const LazyKey& key) {
  return std::holds_alternative<Array>(key) || std::holds_alternative<std::int64_t>(key);
}

bool are_adjacent(std::span<const LazyKey> keys) {
  const auto after = std::find_if_not(std::ranges::find_if(keys, is_advanced), keys.end(), is_advanced);
  return std::none_of(after, keys.end(), is_advanced);
}

}  // namespace

Range range_of(const Slice& slice, std::int64_t size) {
  if (slice.step == 0) throw ValueError("the step of a slice cannot be zero");
  const std::int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const auto bound = [&](const std::optional<Size>& given, bool is_low) {
    if (!given) return is_low ? lowest : size + lowest;
    const auto value = given->constant();
    if (!value) throw IndexError(fmt::format("a lazy array is sliced by numbers, not by {}", given->str()));
    return std::clamp(*value < 0 ? *value + size : *value, lowest, size + lowest);
  };
  const std::int64_t start = bound(slice.start, step > 0);
  const std::int64_t distance = (bound(slice.stop, step < 0) - start) * (step < 0 ? -1 : 1);
  return {start, distance <= 0 ? 0 : ((distance - 1) / std::abs(step)) + 1, step};
}

void apply_subscript(Selection& selection, std::span<const LazyKey> keys, Indexing indexing) {
  std::size_t named = 0;
  for (const LazyKey& key : keys) named += axes_taken(key);
  if (named > selection.shape.size())
    throw IndexError(fmt::format("{} indices are too many for {} dimensions", named, selection.shape.size()));
  if (std::ranges::count_if(keys, [](const LazyKey& key) { return std::holds_alternative<Ellipsis>(key); }) > 1)
    throw IndexError("a subscript can have only one ellipsis");

  const std::size_t skipped = selection.shape.size() - named;
  std::vector<Index> indices;
  std::size_t axis = 0;
  for (const LazyKey& key : keys) {
    if (const auto* slice = std::get_if<Slice>(&key)) selection.slice(axis, range_of(*slice, selection.shape[axis]));
    else if (const auto* array = std::get_if<Array>(&key)) add_indices(*array, axis, selection.shape, indices);
    else if (is_advanced(key)) indices.push_back({axis, {}, {within(std::get<0>(key), selection.shape[axis])}});
    else if (std::holds_alternative<NewAxis>(key)) selection.insert(axis++);
    else axis += skipped;
    axis += axes_taken(key);
  }
  if (indexing == Indexing::outer || std::ranges::all_of(indices, &Integers::empty, &Index::shape)) {
    take_each(selection, indices);
    return;
  }
  std::vector<std::size_t> taken(indices.size());
  std::ranges::transform(indices, taken.begin(), &Index::axis);
  selection.take(taken, broadcast(indices), indexing == Indexing::numpy && are_adjacent(keys) ? taken[0] : 0);
}

}  // namespace tracefuse::detail
