#include "lists.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

// The first `count` items of the lists at `rows`.
Columns slice_lists(Recorder& recorder, const Columns& list, NodeId rows, NodeId count) {
  const NodeId first = recorder.fill(Scalar(std::int64_t{0}), recorder.shape(rows));
  const NodeId axis = recorder.make_lists(Op::slice_lists, {list.node, rows, first, count});
  return Columns::list(axis,
                       take(recorder, list.content(), recorder.add(Op::sliced_items, {axis, list.node, rows, first})));
}

NodeId whole_lists(Recorder& recorder, const Shape& shape) {
  return recorder.fill(Scalar::highest(DType::int64), shape);
}

std::pair<int, int> depth_range(const Columns& columns) {
  if (columns.contents.empty()) return {0, 0};
  std::pair range(std::numeric_limits<int>::max(), 0);
  for (const Columns& content : columns.contents) {
    const auto [least, most] = depth_range(content);
    range = {std::min(range.first, least), std::max(range.second, most)};
  }
  const int own = columns.is(Form::list) ? 1 : 0;
  return {range.first + own, range.second + own};
}

}  // namespace

Columns take(Recorder& recorder, const Columns& columns, NodeId index) {
  if (columns.is(Form::leaf) && recorder.shape(columns.node).empty()) return columns;
  const Size length = recorder.type(index).rows();
  if (columns.is(Form::list)) {
    const auto size = regular_size(recorder, columns.node);
    if (!size) return slice_lists(recorder, columns, index, whole_lists(recorder, {length}));
    const ValueType axis = recorder.type(columns.node);
    const NodeId table = recorder.view(Op::reshape, recorder.positions(axis.target), {axis.rows(), *size});
    const NodeId items = recorder.view(Op::reshape, recorder.add(Op::gather, {table, index}), {length * *size});
    return Columns::list(recorder.regular(length, *size), take(recorder, columns.content(), items));
  }
  Columns result{columns.form, 0, {}, columns.fields, columns.name};
  if (columns.is(Form::leaf) || columns.is(Form::option)) result.node = recorder.add(Op::gather, {columns.node, index});
  for (const Columns& content : columns.contents) result.contents.push_back(take(recorder, content, index));
  return result;
}

Columns with_length(Recorder& recorder, const Columns& columns, const Size& length, const Size& wanted) {
  return length == wanted ? columns
                          : take(recorder, columns, recorder.view(Op::conform, recorder.positions(length), {wanted}));
}

Columns emptied(Recorder& recorder, const Columns& list, NodeId present) {
  const Shape rows = recorder.shape(present);
  const NodeId count =
      recorder.add(Op::where, {present, whole_lists(recorder, rows), recorder.fill(Scalar(std::int64_t{0}), rows)});
  return slice_lists(recorder, list, recorder.positions(rows[0]), count);
}

Columns as_variable(Recorder& recorder, const Columns& list) {
  if (!regular_size(recorder, list.node)) return list;
  const Size rows = recorder.type(list.node).rows();
  return slice_lists(recorder, list, recorder.positions(rows), whole_lists(recorder, {rows}));
}

Columns none_as_empty(Recorder& recorder, const Columns& list) {
  return list.is(Form::option) ? emptied(recorder, list.content(), list.node) : list;
}

Value flattened(Recorder& recorder, const Value& value, bool keep_none) {
  Value flat = value;
  while (flat.columns.without_option().is(Form::list)) {
    const Columns lists = none_as_empty(recorder, flat.columns);
    flat = Value::awkward(lists.content(), recorder.type(lists.node).target);
  }
  return keep_none ? flat : without_none(recorder, flat);
}

Value without_none(Recorder& recorder, const Value& value) {
  if (!value.columns.is(Form::option)) return value;
  const NodeId kept = recorder.add(Op::parents, {recorder.make_lists(Op::filter, {value.columns.node})});
  return Value::awkward(take(recorder, value.columns.content(), kept), recorder.type(kept).rows());
}

int resolve_list_axis(const Recorder& recorder, const Value& value, int axis) {
  const auto [least, most] = depth_range(value.columns);
  if (axis < 0 && least != most) {
    recorder.fail(ErrorKind::unsupported, "the fields differ in depth, so count the axis from the outside");
  }
  return resolve_axis(recorder, axis, least + 1);
}

Columns map_lists(Recorder& recorder, const Columns& columns, int axis,
                  const std::function<Columns(const Columns&)>& change) {
  if (columns.is(Form::list) && axis == 1) return change(columns);
  if (columns.is(Form::option))
    return Columns::option(recorder, columns.node, map_lists(recorder, columns.content(), axis, change));
  Columns result = columns;
  for (Columns& content : result.contents)
    content = map_lists(recorder, content, columns.is(Form::list) ? axis - 1 : axis, change);
  return result;
}

}  // namespace tracefuse::detail
