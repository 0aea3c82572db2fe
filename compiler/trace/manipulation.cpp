#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "dense.h"
#include "lists.h"

namespace tracefuse {

using namespace detail;

namespace {

int axis_of(const Call& call, const Operand& x, int axis, int more = 0) {
  return resolve_axis(call.recorder(), axis, call.array(x).ndim() + more);
}

/// A view in which each own axis leads along the axes of `x` that `leads` lists for it.
TypeTracer restrided(const Call& call, const Operand& x, const Shape& shape,
                     const std::vector<std::vector<int>>& leads) {
  Node node{.op = Op::restride, .type = {.shape = shape}};
  node.integers.resize(call.array(x).ndim() * shape.size());
  for (std::size_t own = 0; own < leads.size(); ++own) {
    for (const int axis : leads[own]) node.integers[(axis * shape.size()) + own] = 1;
  }
  return call.view(x, {node});
}

TypeTracer at_positions(const TypeTracer& x, int axis, const TypeTracer& positions) {
  std::vector<Key> keys(axis, Slice{});
  keys.emplace_back(positions);
  return x.index(keys);
}

/// The parts one after another along an axis, in an array of `length` there.
TypeTracer joined_along(const std::vector<TypeTracer>& parts, int axis, const Size& length) {
  Shape shape = parts[0].shape();
  shape[axis] = length;
  TypeTracer whole = zeros(parts[0], shape, parts[0].dtype());
  Size start;
  for (const TypeTracer& part : parts) {
    assign(slab(whole, axis, start, part.shape()[axis]), part);
    start = start + part.shape()[axis];
  }
  return whole;
}

Size total_length(const std::vector<TypeTracer>& parts, int axis) {
  Size length;
  for (const TypeTracer& part : parts) length = length + part.shape()[axis];
  return length;
}

/// For each position in a padded axis, the one that it repeats.
TypeTracer padding_sources(const Call& call, const TypeTracer& position, const Size& length, PadMode mode) {
  if (mode == PadMode::edge) return clip(position, 0, length - 1);
  if (mode == PadMode::wrap) return position % length;
  const TypeTracer period = size_scalar(call, mode == PadMode::reflect ? 2 * length - 2 : 2 * length);
  const TypeTracer phase = position % period;
  return where(phase < length, phase, period - phase - (mode == PadMode::symmetric ? 1 : 0));
}

}  // namespace

TypeTracer moveaxis(const Operand& x, int source, int destination) {
  const Call call("moveaxis", {x});
  std::vector<int> order(call.array(x).ndim());
  std::iota(order.begin(), order.end(), 0);
  source = axis_of(call, x, source);
  order.erase(order.begin() + source);
  order.insert(order.begin() + axis_of(call, x, destination), source);
  return std::ranges::is_sorted(order) ? call.view(x, std::vector<Node>()) : transpose(x, order);
}

TypeTracer expand_dims(const Operand& x, int axis) {
  const Call call("expand_dims", {x});
  Shape shape = call.array(x).shape();
  shape.insert(shape.begin() + axis_of(call, x, axis, 1), 1);
  return reshape(x, shape);
}

TypeTracer flip(const Operand& x, int axis) {
  const Call call("flip", {x});
  std::vector<Key> keys(axis_of(call, x, axis), Slice{});
  keys.emplace_back(Slice{.step = -1});
  return call.view(x, std::vector<Node>()).index(keys);
}

TypeTracer diagonal(const Operand& x, std::int64_t offset, int axis1, int axis2) {
  const Call call("diagonal", {x});
  const TypeTracer array = call.view(x, std::vector<Node>());
  require_ndim(call, array, 2, array.ndim(), "the array");
  axis1 = axis_of(call, x, axis1);
  axis2 = axis_of(call, x, axis2);
  if (axis1 == axis2) call.fail(ErrorKind::value, "the two axes cannot be the same");
  std::vector<Key> keys(array.ndim(), Slice{});
  keys[offset < 0 ? axis1 : axis2] = Slice{std::abs(offset)};
  const TypeTracer corner = array.index(keys);
  const Shape sizes = corner.shape();
  Shape shape;
  std::vector<std::vector<int>> leads;
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (axis == axis1 || axis == axis2) continue;
    shape.push_back(sizes[axis]);
    leads.push_back({axis});
  }
  shape.push_back(Size::min(sizes[axis1], sizes[axis2]));
  leads.push_back({axis1, axis2});
  return restrided(call, corner, shape, leads);
}

TypeTracer sliding_window_view(const Operand& x, const Size& window, int axis) {
  const Call call("sliding_window_view", {x});
  Shape shape = call.array(x).shape();
  axis = axis_of(call, x, axis);
  require_count(call, window, "a window cannot be negative");
  const TypeTracer array =
      long_enough(call, call.view(x, std::vector<Node>()), axis, window, "a window cannot be larger than the array");
  std::vector<std::vector<int>> leads(shape.size() + 1, {axis});
  for (int own = 0; own < std::ssize(shape); ++own) leads[own] = {own};
  shape[axis] = shape[axis] - window + 1;
  shape.push_back(window);
  return restrided(call, array, shape, leads);
}

std::vector<TypeTracer> split(const Operand& x, int sections, int axis, bool equal) {
  const Call call("split", {x});
  const TypeTracer array = call.view(x, std::vector<Node>());
  axis = axis_of(call, x, axis);
  if (sections <= 0) call.fail(ErrorKind::value, "the number of sections must be positive");
  const Size each = Size::floor_divide(array.shape()[axis], sections);
  Shape shape = array.shape();
  if (equal) shape[axis] = each * sections;
  const TypeTracer whole = conformed(call, array, shape, "the sections would not be equal");
  const Size left_over = shape[axis] - each * sections;
  const auto start = [&](int part) { return each * part + Size::min(left_over, part); };
  std::vector<TypeTracer> parts;
  parts.reserve(sections);
  for (int part = 0; part < sections; ++part)
    parts.push_back(slab(whole, axis, start(part), start(part + 1) - start(part)));
  return parts;
}

TypeTracer concat(const std::vector<Operand>& arrays, std::optional<int> axis) {
  const Call call("concatenate", arrays);
  const DType dtype = result_dtype(call, arrays);
  std::vector<TypeTracer> parts;
  for (const Operand& each : arrays) {
    if (axis) require_ndim(call, call.array(each), 1, call.array(each).ndim(), "an array");
    const TypeTracer part = astype(axis ? call.array(each) : with_axis(call, each, axis).first, dtype);
    Shape shape = (parts.empty() ? part : parts[0]).shape();
    const int own = resolve_axis(call.recorder(), axis.value_or(0), static_cast<int>(shape.size()));
    if (part.ndim() == std::ssize(shape)) shape[own] = part.shape()[own];
    parts.push_back(conformed(call, part, shape, "the arrays must match on all other axes"));
  }
  const int own = axis_of(call, parts[0], axis.value_or(0));
  if (Recorder::is_intricate(total_length(parts, own))) {
    for (TypeTracer& part : parts) {
      Shape shape = part.shape();
      shape[own] = call.recorder().pinned(shape[own]);
      part = call.result(Value::dense(call.recorder().view(Op::conform, call.read_dense(part), shape)));
    }
  }
  return call.result(joined_along(parts, own, total_length(parts, own)));
}

TypeTracer stack(const std::vector<Operand>& arrays, int axis) {
  const Call call("stack", arrays);
  const Shape shape = call.array(arrays[0]).shape();
  std::vector<Operand> parts;
  parts.reserve(arrays.size());
  for (const Operand& each : arrays)
    parts.emplace_back(expand_dims(conformed(call, call.array(each), shape, "the arrays must have one shape"), axis));
  return call.result(concat(parts, axis));
}

TypeTracer roll(const Operand& x, const Size& shift, std::optional<int> axis) {
  const Call call("roll", {x});
  const auto [array, own] = with_axis(call, x, axis);
  const Size length = array.shape()[own];
  // The bounds matter only for an empty axis.
  const Size moved = Size::max(Size::min(shift - Size::floor_divide(shift, length) * length, length), 0);
  const TypeTracer rolled =
      joined_along({slab(array, own, length - moved, moved), slab(array, own, 0, length - moved)}, own, length);
  return call.result(reshape(rolled, call.array(x).shape()));
}

TypeTracer tile(const Operand& x, const Shape& repeats) {
  const Call call("tile", {x});
  Shape own = call.array(x).shape();
  Shape times = repeats;
  for (Shape* each : {&own, &times}) each->insert(each->begin(), std::max(own.size(), times.size()) - each->size(), 1);
  Shape spaced;
  Shape spread;
  Shape tiled;
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    require_count(call, times[axis], "the repeats cannot be negative");
    spaced.insert(spaced.end(), {1, own[axis]});
    spread.insert(spread.end(), {times[axis], own[axis]});
    tiled.push_back(times[axis] * own[axis]);
  }
  return call.result(reshape(broadcast_to(reshape(x, spaced), spread), tiled));
}

TypeTracer repeat(const Operand& x, const Size& repeats, std::optional<int> axis) {
  const Call call("repeat", {x});
  const auto [array, own] = with_axis(call, x, axis);
  require_count(call, repeats, "the repeats cannot be negative");
  Shape shape = array.shape();
  Shape spread = shape;
  spread.insert(spread.begin() + own + 1, repeats);
  shape[own] = shape[own] * repeats;
  return copy(reshape(broadcast_to(expand_dims(array, own + 1), spread), shape));
}

TypeTracer repeat(const Operand& x, const TypeTracer& repeats, std::optional<int> axis) {
  const Call call("repeat", {x, repeats});
  Recorder& recorder = call.recorder();
  const auto [array, own] = with_axis(call, x, axis);
  if (is_inexact(repeats.dtype())) call.fail(ErrorKind::type, "the repeats are not integers");
  const TypeTracer times = broadcast_to(astype(repeats, DType::int64), {array.shape()[own]});
  const NodeId lists = recorder.make_lists(
      Op::lists, {call.read_dense(checked(call, times >= 0, "the repeats cannot be negative", times))});
  const Expr rows{&recorder, call.read_dense(moveaxis(array, own, 0))};
  return copy(moveaxis(call.result(rows.at(rows_of(recorder, lists))), 0, own));
}

TypeTracer pad(const Operand& x, const std::vector<std::pair<Size, Size>>& widths, PadMode mode,
               const std::vector<std::pair<Operand, Operand>>& values) {
  const Call call("pad", {x});
  TypeTracer array = call.array(x);
  if (std::ssize(widths) != array.ndim() || (!values.empty() && values.size() != widths.size()))
    call.fail(ErrorKind::value, fmt::format("needs widths for each of the {} axes", array.ndim()));
  Shape shape = array.shape();
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const auto& [before, after] = widths[axis];
    require_count(call, Size::min(before, after), "the widths cannot be negative");
    const Size length = std::exchange(shape[axis], before + shape[axis] + after);
    if (mode == PadMode::constant || before + after == 0) continue;
    array = long_enough(call, array, axis, Size::min(before + after, 1),
                        "an empty axis can be extended only by a constant");
    const auto border = [&, source = array](const Size& first, const Size& count) {
      return at_positions(source, axis, padding_sources(call, arange(source, count) + first, length, mode));
    };
    array = joined_along({border(0 - before, before), array, border(length, after)}, axis, shape[axis]);
  }
  if (mode != PadMode::constant) return call.result(array);
  TypeTracer padded = zeros(array, shape, array.dtype());
  for (int axis = 0; axis < std::ssize(values); ++axis) {
    const TypeTracer is_before = positions_along(padded, axis) < widths[axis].first;
    const TypeTracer is_after = positions_along(padded, axis) >= shape[axis] - widths[axis].second;
    const auto item = [&](const Operand& value) { return astype(call.array(value), array.dtype()); };
    padded = where(is_before, item(values[axis].first), where(is_after, item(values[axis].second), padded));
  }
  TypeTracer inside = padded;
  for (int axis = 0; axis < array.ndim(); ++axis) inside = slab(inside, axis, widths[axis].first, array.shape()[axis]);
  assign(inside, array);
  return call.result(padded);
}

TypeTracer take(const Operand& x, const Operand& positions, std::optional<int> axis) {
  const Call call("take", {x, positions});
  const auto [array, own] = with_axis(call, x, axis);
  const TypeTracer key = call.array(positions);
  if (is_inexact(key.dtype())) call.fail(ErrorKind::type, "the positions are not integers");
  return copy(at_positions(array, own, key.dtype() == DType::bool_ ? astype(key, DType::int64) : key));
}

TypeTracer take_along_axis(const Operand& x, const Operand& positions, std::optional<int> axis) {
  const Call call("take_along_axis", {x, positions});
  const auto [array, own] = with_axis(call, x, axis);
  if (axis) axis_of(call, x, *axis);
  const TypeTracer key = call.array(positions);
  if (!is_integer(key.dtype())) call.fail(ErrorKind::index, "the positions are not integers");
  require_ndim(call, key, array.ndim(), array.ndim(), "the array of positions");
  std::vector<Key> keys;
  keys.reserve(array.ndim());
  for (int each = 0; each < array.ndim(); ++each) keys.emplace_back(each == own ? key : positions_along(array, each));
  return call.result(array.index(keys));
}

}  // namespace tracefuse
