// Awkward's subscripts: fields, masks at any depth, and slices of the outer axis.

#include <fmt/format.h>

#include <algorithm>

#include "broadcasting.h"
#include "expr.h"
#include "indexing.h"
#include "lists.h"

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

Columns pick_field(Recorder& recorder, const Columns& columns, const std::string& name) {
  if (columns.is(Form::list)) return Columns::list(columns.node, pick_field(recorder, columns.content(), name));
  if (columns.is(Form::option))
    return Columns::option(recorder, columns.node, pick_field(recorder, columns.content(), name));
  for (std::size_t i = 0; i < columns.contents.size(); ++i) {
    if ((columns.fields.empty() ? std::to_string(i) : columns.fields[i]) == name) return columns.contents[i];
  }
  const std::string known =
      columns.fields.empty() ? "" : fmt::format("; the fields are {}", fmt::join(columns.fields, ", "));
  recorder.fail(ErrorKind::index, fmt::format("there is no field '{}'{}", name, known));
}

// The filter, and the items that pass it. Where the mask is None, so is the result.
std::pair<NodeId, Columns> filter_items(Recorder& recorder, const Columns& items, const Columns& mask) {
  Expr keep{&recorder, mask.without_option().node};
  if (mask.is(Form::option)) keep = keep | ~Expr{&recorder, mask.node};
  const NodeId filter = recorder.make_lists(Op::filter, {keep.id});
  const Columns masked = mask.is(Form::option) ? Columns::option(recorder, mask.node, items) : items;
  return {filter, take(recorder, masked, recorder.add(Op::parents, {filter}))};
}

Columns filter_lists(Recorder& recorder, const Level& top) {
  return descend(recorder, top, [&](const Level& level) -> std::optional<Columns> {
    const Columns& array = level.operands[0];
    const Columns& mask = level.operands[1];
    if (array.is(Form::option) || mask.is(Form::option)) return std::nullopt;
    if (array.is(Form::record)) {
      Columns record = array;
      for (Columns& field : record.contents)
        field = filter_lists(recorder, {{field, mask}, level.length, level.depth, level.reached});
      return record;
    }
    if (!array.is(Form::list)) recorder.fail(ErrorKind::index, "the mask has more dimensions than the array");
    const auto [axis, inside] = enter_lists(recorder, level, false);
    if (mask.depth() > 1) return as_variable(recorder, Columns::list(axis, filter_lists(recorder, inside)));
    const auto [filter, kept] = filter_items(recorder, inside.operands[0], inside.operands[1]);
    return Columns::list(recorder.add(Op::nest, {axis, filter}), kept);
  });
}

Value apply_mask(const Call& call, const Value& array, const TypeTracer& key) {
  Recorder& recorder = call.recorder();
  const Value mask = to_awkward(recorder, read_mask(call, key));
  const Size& length = array.length.value();
  recorder.require_equal(length, mask.length.value(),
                         {ErrorKind::index, fmt::format("the mask {} is not as long as the array, whose length is {}",
                                                        type_of(recorder, mask).str(), length.str())});
  Level level{{array.columns, with_length(recorder, mask.columns, *mask.length, length)}, length};
  if (mask.columns.depth() > 0 && !to_dense(recorder, mask))
    return Value::awkward(filter_lists(recorder, level), length);

  // A regular mask flattens the dimensions that it covers.
  while (level.operands[1].is(Form::list)) {
    if (!level.operands[0].is(Form::list) || level.operands[0].node != level.operands[1].node) {
      recorder.fail(ErrorKind::unsupported,
                    "a regular mask of several dimensions is compiled only for an array of the same shape");
    }
    level = enter_lists(recorder, level, false).second;
  }
  const auto [filter, kept] = filter_items(recorder, level.operands[0], level.operands[1]);
  return Value::awkward(kept, recorder.type(filter).target);
}

Value take_range(Recorder& recorder, const Value& array, const Range& range) {
  const NodeId all = recorder.positions(array.length.value());
  const NodeId rows = slice(recorder, all, {&range, 1});
  return rows == all ? array : Value::awkward(take(recorder, array.columns, rows), range.count);
}

}  // namespace

Value index_awkward(const Call& call, const Value& array, std::span<const Key::Item> items) {
  Recorder& recorder = call.recorder();
  Value picked = array;
  std::vector<Key::Item> rest;
  for (const Key::Item& item : items) {
    if (const auto* name = std::get_if<std::string>(&item))
      picked.columns = pick_field(recorder, picked.columns, *name);
    else rest.push_back(item);
  }
  if (rest.empty()) return picked;
  if (const auto* mask = std::get_if<TypeTracer>(rest.data()); mask != nullptr && rest.size() == 1)
    return apply_mask(call, picked, *mask);
  if (const auto dense = to_dense(recorder, picked))
    return to_awkward(recorder, Value::dense(index_dense(call, *dense, rest)));

  const Size& length = picked.length.value();
  if (const auto* range = std::get_if<Slice>(rest.data()); range != nullptr && rest.size() == 1) {
    return take_range(recorder, picked, resolve_slice(recorder, *range, length));
  }
  if (const auto* position = std::get_if<Size>(rest.data());
      position != nullptr && rest.size() == 1 && picked.columns.is(Form::list)) {
    const Columns row = take_range(recorder, picked, resolve_position(recorder, *position, length)).columns;
    return Value::awkward(row.content(), recorder.type(row.node).target);
  }
  recorder.fail(ErrorKind::unsupported,
                fmt::format("this subscript of {} is not compiled; fields, boolean masks and slices of "
                            "the outer axis are",
                            type_of(recorder, picked).str()));
}

}  // namespace tracefuse::detail
