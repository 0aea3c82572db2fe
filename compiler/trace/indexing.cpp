#include "indexing.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "broadcasting.h"
#include "lists.h"
#include "tracefuse/searching.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {
namespace {

bool counts_from_end(Recorder& recorder, const Size& position) {
  if (position.is_nonnegative()) return false;
  if ((-1 - position).is_nonnegative()) return true;
  return recorder.guarded_value((Expr{&recorder, recorder.number(position)} < 0).id).as<bool>();
}

NodeId move_to_front(Recorder& recorder, NodeId node, std::ptrdiff_t first, std::ptrdiff_t count,
                     bool back_again = false) {
  if (first == 0 || count == 0) return node;
  std::vector<std::int64_t> order(recorder.shape(node).size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + (back_again ? count : first), order.begin() + first + count);
  return recorder.add({.op = Op::transpose, .operands = {node}, .integers = order});
}

NodeId fitted_mask(Recorder& recorder, NodeId node, NodeId mask, std::ptrdiff_t first) {
  const Shape own = recorder.shape(mask);
  const Shape shape = recorder.shape(node);
  const Shape masked(shape.begin() + first, shape.begin() + first + std::ssize(own));
  for (std::size_t axis = 0; axis < masked.size(); ++axis) {
    recorder.require_equal(
        masked[axis], own[axis],
        {ErrorKind::index, fmt::format("the mask {} does not match the array along axis {}, whose size is {}",
                                       recorder.type(mask).str(), first + axis, masked[axis].str())});
  }
  return recorder.view(Op::conform, mask, masked);
}

// The items that `mask` keeps of the axes from `first` on, along a new leading axis.
NodeId apply_mask(Recorder& recorder, NodeId node, NodeId mask, std::ptrdiff_t first) {
  mask = fitted_mask(recorder, node, mask, first);
  const Shape masked = recorder.shape(mask);
  node = move_to_front(recorder, node, first, std::ssize(masked));
  Shape shape = recorder.shape(node);
  mask = recorder.view(Op::reshape, mask, {product(masked)});
  shape.erase(shape.begin() + 1, shape.begin() + std::ssize(masked));
  shape[0] = product(masked);
  const NodeId kept = recorder.add(Op::parents, {recorder.make_lists(Op::filter, {mask})});
  return recorder.add(Op::gather, {recorder.view(Op::reshape, node, shape), kept});
}

template <class Item>
std::ptrdiff_t count_of(std::span<const Key::Item> items) {
  return std::ranges::count_if(items, [](const Key::Item& item) { return std::holds_alternative<Item>(item); });
}

// The items that `keys`, which have one shape, name along `axes`. Their own axes come first.
NodeId apply_positions(Recorder& recorder, NodeId node, const std::vector<NodeId>& keys,
                       const std::vector<std::int64_t>& axes) {
  const Shape shape = recorder.shape(node);
  Shape result = recorder.shape(keys[0]);
  const Size count = product(result);
  std::vector<std::int64_t> order = axes;
  Shape table{1};
  Expr flat = repeated(recorder, 0, count);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Expr length = repeated(recorder, shape[axes[i]], count);
    flat = flat * length + checked_positions(Expr{&recorder, keys[i]}.reshape({count}), length);
    table[0] = table[0] * shape[axes[i]];
  }
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    order.push_back(axis);
    table.push_back(result.emplace_back(shape[axis]));
  }
  if (!std::ranges::is_sorted(order)) node = recorder.add({.op = Op::transpose, .operands = {node}, .integers = order});
  const Expr moved{&recorder, node};
  return moved.reshape(table).at(as_index(flat, table[0])).reshape(result).id;
}

/// A subscript's array, and how many of the axes it names.
struct ArrayKey {
  NodeId node;
  std::ptrdiff_t axes;
};

std::vector<ArrayKey> find_arrays(const Call& call, std::span<const Key::Item> items) {
  Recorder& recorder = call.recorder();
  std::vector<ArrayKey> arrays;
  for (const Key::Item& item : items) {
    if (!std::holds_alternative<TypeTracer>(item)) continue;
    const NodeId key = call.read_dense(to_numpy(call.result(read_key(call, std::get<TypeTracer>(item)))));
    const std::ptrdiff_t rank = std::ssize(recorder.shape(key));
    if (recorder.dtype(key) != DType::bool_) arrays.push_back({key, 1});
    else arrays.push_back({rank == 0 ? recorder.view(Op::reshape, key, {1}) : key, rank});
  }
  return arrays;
}

// Beside other arrays, a mask stands for the positions where it holds, along each of its axes.
NodeId apply_arrays(const Call& call, NodeId node, const std::vector<ArrayKey>& arrays,
                    const std::vector<std::int64_t>& firsts) {
  Recorder& recorder = call.recorder();
  std::vector<NodeId> keys;
  std::vector<std::int64_t> axes;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    std::vector<TypeTracer> positions{call.result(Value::dense(arrays[i].node))};
    if (positions[0].dtype() == DType::bool_)
      positions = nonzero(call.result(Value::dense(fitted_mask(recorder, node, arrays[i].node, firsts[i]))));
    for (std::size_t own = 0; own < positions.size(); ++own) {
      keys.push_back(call.read_dense(positions[own]));
      axes.push_back(firsts[i] + static_cast<std::int64_t>(own));
    }
  }
  return apply_positions(recorder, node, broadcast_dense(recorder, keys), axes);
}

}  // namespace

// Bounds are clamped only where it matters for a slice that is not empty, so that equal counts look equal.
Range resolve_slice(Recorder& recorder, const Slice& slice, const Size& length) {
  if (slice.step == 0) recorder.fail(ErrorKind::value, "a slice's step cannot be zero");
  const bool forward = slice.step > 0;
  Size start = forward ? 0 : length - 1;
  Size stop = forward ? length : -1;
  if (slice.start && counts_from_end(recorder, *slice.start)) {
    start = forward ? Size::max(length + *slice.start, 0) : length + *slice.start;
  } else if (slice.start) {
    start = forward ? *slice.start : Size::min(*slice.start, start);
  }
  if (slice.stop && counts_from_end(recorder, *slice.stop)) {
    stop = forward ? length + *slice.stop : Size::max(length + *slice.stop, -1);
  } else if (slice.stop) {
    stop = forward ? Size::min(*slice.stop, length) : *slice.stop;
  }
  const Size reach = forward ? stop - start : start - stop;
  // A length is not negative, even where its form does not show that.
  const Size distance = reach == length ? length : Size::max(reach, 0);
  const std::int64_t stride = std::abs(slice.step);
  const Size count = Size::floor_divide(distance + (stride - 1), stride);
  return {start, Recorder::is_intricate(count) ? recorder.pinned(count) : count, slice.step};
}

Range resolve_position(Recorder& recorder, const Size& position, const Size& length) {
  const Size start = counts_from_end(recorder, position) ? length + position : position;
  const Expr number{&recorder, recorder.number(start)};
  const Expr in_bounds = (number >= 0) & (number < Expr{&recorder, recorder.number(length)});
  if (recorder.is_guardable(in_bounds.id)) {
    const std::string size = recorder.example(in_bounds.id) == Scalar(false) ? recorder.describe(length) : length.str();
    recorder.require(
        in_bounds.id,
        {ErrorKind::index, fmt::format("index {} is out of bounds for an axis of size {}", position.str(), size)},
        number.id);
  }
  return {start, 1};
}

NodeId slice(Recorder& recorder, NodeId node, std::span<const Range> ranges) {
  Node sliced{.op = Op::slice, .operands = {node}};
  for (const Range& range : ranges) {
    sliced.type.shape.push_back(range.count);
    sliced.sizes.push_back(range.start);
    sliced.integers.push_back(range.step);
  }
  const bool is_whole =
      sliced.type.shape == recorder.shape(node) &&
      std::ranges::all_of(ranges, [](const Range& range) { return range.start == 0 && range.step == 1; });
  return is_whole ? node : recorder.add(std::move(sliced));
}

// Beside an array NumPy treats positions as arrays too, and puts their axis first unless they all stand together.
bool advanced_keys_are_apart(std::span<const Key::Item> items) {
  const auto is_advanced = [](const Key::Item& item) {
    return std::holds_alternative<Size>(item) || std::holds_alternative<TypeTracer>(item);
  };
  const auto gap = std::find_if_not(std::ranges::find_if(items, is_advanced), items.end(), is_advanced);
  return std::any_of(gap, items.end(), is_advanced);
}

Value read_key(const Call& call, const TypeTracer& key) {
  Value value = call.read(key);
  const DType dtype = dtype_of(call.recorder(), value);
  if (is_inexact(dtype)) call.recorder().fail(ErrorKind::index, "an array of floats cannot be an index");
  return value;
}

Expr checked_positions(Expr positions, Expr lengths, std::optional<NodeId> reached, std::optional<NodeId> rows) {
  Recorder& recorder = *positions.recorder;
  Expr wrapped = positions.to(DType::int64);
  if (is_signed(positions.dtype())) wrapped = (wrapped < 0).select(wrapped + lengths, wrapped);
  Expr holds = wrapped.to(DType::uint64) < lengths.to(DType::uint64);
  if (reached) holds = holds | ~Expr{&recorder, *reached};
  return {&recorder,
          recorder.require_rows(holds.id, {ErrorKind::index, "an index is out of bounds"}, wrapped.id, rows)};
}

KeyList::KeyList(const TypeTracer& array, std::span<const Key> keys)
    : operands{Operand(array, keys.empty() ? Operand::Where() : Access::where(keys[0]))} {
  for (const Key& key : keys) {
    if (const auto* given = std::get_if<TypeTracer>(&items.emplace_back(Access::item(key))))
      operands.emplace_back(*given);
  }
}

NodeId index_dense(const Call& call, NodeId node, std::span<const Key::Item> items) {
  Recorder& recorder = call.recorder();
  if (count_of<std::string>(items) + count_of<Fields>(items) > 0)
    recorder.fail(ErrorKind::index, fmt::format("{} has no fields", recorder.type(node).str()));
  if (count_of<Ellipsis>(items) > 1) recorder.fail(ErrorKind::index, "an index can have only one ellipsis");
  const Shape shape = recorder.shape(node);
  const std::vector<ArrayKey> arrays = find_arrays(call, items);
  std::ptrdiff_t named_axes = count_of<Size>(items) + count_of<Slice>(items);
  for (const ArrayKey& array : arrays) named_axes += array.axes;
  if (named_axes > std::ssize(shape)) {
    recorder.fail(ErrorKind::index,
                  fmt::format("too many indices: {} for an array of dimension {}", named_axes, shape.size()));
  }

  std::vector<Range> ranges;
  Shape result;
  std::vector<std::int64_t> array_axes;
  const auto keep = [&](const Slice& slice, std::ptrdiff_t axes) {
    for (; axes > 0; --axes)
      result.push_back(ranges.emplace_back(resolve_slice(recorder, slice, shape[ranges.size()])).count);
  };
  for (const Key::Item& item : items) {
    if (const auto* position = std::get_if<Size>(&item)) {
      ranges.push_back(resolve_position(recorder, *position, shape[ranges.size()]));
    } else if (const auto* range = std::get_if<Slice>(&item)) {
      keep(*range, 1);
    } else if (std::holds_alternative<NewAxis>(item)) {
      result.emplace_back(1);
    } else if (std::holds_alternative<Ellipsis>(item)) {
      keep({}, std::ssize(shape) - named_axes);
    } else {
      const std::ptrdiff_t axes = arrays[array_axes.size()].axes;
      array_axes.push_back(std::ssize(result));
      if (axes == 0) result.emplace_back(1);
      keep({}, axes);
    }
  }
  keep({}, std::ssize(shape) - std::ssize(ranges));

  node = recorder.view(Op::reshape, slice(recorder, node, ranges), result);
  if (arrays.empty()) return node;
  const bool is_lone_mask = arrays.size() == 1 && recorder.dtype(arrays[0].node) == DType::bool_;
  node = is_lone_mask ? apply_mask(recorder, node, arrays[0].node, array_axes[0])
                      : apply_arrays(call, node, arrays, array_axes);
  std::ptrdiff_t new_axes = std::ssize(recorder.shape(node)) - std::ssize(result);
  for (const ArrayKey& array : arrays) new_axes += std::max<std::ptrdiff_t>(array.axes, 1);
  return advanced_keys_are_apart(items) ? node : move_to_front(recorder, node, array_axes[0], new_axes, true);
}

}  // namespace detail

TypeTracer TypeTracer::operator[](const Key& key) const { return index({&key, 1}); }
TypeTracer TypeTracer::operator[](std::initializer_list<Key> keys) const { return index(keys); }

TypeTracer TypeTracer::index(std::span<const Key> keys) const {
  const detail::KeyList subscript(*this, keys);
  const detail::Call call("getitem", subscript.operands);
  const detail::Value array = call.read(*this);
  const auto is_array = [](const Key::Item& item) {
    const auto* key = std::get_if<TypeTracer>(&item);
    return key != nullptr && (key->ndim() > 0 || key->dtype() == DType::bool_);
  };
  if (array.kind == Kind::awkward) {
    const auto is_one_boolean = [&](const Key::Item& item) {
      return is_array(item) && std::get<TypeTracer>(item).ndim() == 0;
    };
    if (std::ranges::any_of(subscript.items, is_one_boolean))
      call.fail(ErrorKind::unsupported, "indexing by a single boolean is not compiled");
    return call.result(detail::index_awkward(call, array, subscript.items));
  }
  const detail::Expr picked{&call.recorder(), detail::index_dense(call, array.columns.node, subscript.items)};
  const bool is_scalar = picked.shape().empty() && detail::count_of<Ellipsis>(subscript.items) == 0;
  if (!is_scalar && std::ranges::none_of(subscript.items, is_array)) return call.view(*this, picked.id);
  TypeTracer copied = call.result(picked);
  // NumPy lays out the axes of a subscript's arrays first.
  if (picked.shape().size() > 1 && !is_array(subscript.items[0]))
    detail::Access::view(copied).base->is_row_major = false;
  return copied;
}

}  // namespace tracefuse
