// Awkward's functions on the lists of one array.

#include "tracefuse/structure.h"

#include <fmt/core.h>

#include "indexing.h"
#include "merging.h"
#include "sharing.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

Columns as_regular(Recorder& recorder, const Columns& list, std::optional<NodeId> reached) {
  if (regular_size(recorder, list.node)) return list;
  const Expr lengths = counts(recorder, list.node);
  const Expr is_seen = reached ? Expr{&recorder, *reached} : lengths.to(DType::bool_).like(1);
  const Expr most = whole(Reducer::max, is_seen.select(lengths, lengths.like(0)));
  const Expr least = whole(Reducer::min, is_seen.select(lengths, lengths.like(Scalar::highest(DType::int64))));
  const Size size =
      recorder.size_of(most.only_if(most <= least, "the lists differ in length, so they are not regular").id);
  const NodeId axis = recorder.regular(lengths.shape()[0], size);
  return Columns::list(
      axis, take(recorder, list.content(), pick(list.node, rows_of(recorder, axis), local_positions(recorder, axis))));
}

Columns map_all_lists(Recorder& recorder, const Columns& items, std::optional<NodeId> reached,
                      const ListChange& change) {
  refuse_hidden(recorder, items, Hidden::lists);
  const Columns outer = items.is(Form::list) ? change(items, reached) : items;
  reached = reached_inside(recorder, outer, reached);
  return map_contents(recorder, outer,
                      [&](const Columns& content) { return map_all_lists(recorder, content, reached, change); });
}

Value map_inner_lists(Recorder& recorder, const Value& value, std::optional<int> axis, const ListChange& change) {
  if (!axis) return {Kind::awkward, map_all_lists(recorder, value.columns, std::nullopt, change), value.length};
  return is_outer_axis(recorder, value, *axis) ? value : map_lists(recorder, value, *axis, change);
}

// Each number requires that nothing around it is None.
Columns required(Recorder& recorder, const Columns& items, std::optional<NodeId> present) {
  present = reached_inside(recorder, items, present);
  if (items.is(Form::option)) return required(recorder, items.content(), present);
  if (items.is(Form::list)) return Columns::list(items.node, required(recorder, items.content(), present));
  const Failure failure{ErrorKind::value, "a NumPy array cannot hold None; use fill_none or drop_none first"};
  return present ? Columns::leaf(recorder.require(*present, failure, items.node)) : items;
}

void collect_numbers(Recorder& recorder, const Value& value, std::vector<Value>& found) {
  const Value flat = flattened(recorder, value);
  const Columns& items = flat.columns.without_option();
  refuse_hidden(recorder, items, Hidden::lists);
  if (!items.is(Form::record)) found.push_back(flat);
  for (const Columns& field : items.contents) {
    const bool may_be_none = flat.columns.is(Form::option);
    collect_numbers(
        recorder,
        {Kind::awkward, may_be_none ? Columns::option(recorder, flat.columns.node, field) : field, flat.length}, found);
  }
}

Value all_numbers(Recorder& recorder, const Value& value, bool keeps_none) {
  std::vector<Value> found;
  collect_numbers(recorder, value, found);
  if (found.empty()) recorder.fail(ErrorKind::unsupported, "is not compiled for records with no fields");
  for (Value& each : found) each = keeps_none ? each : without_none(recorder, each);
  return concatenate_arrays(recorder, found);
}

Columns runs_of(Recorder& recorder, const Columns& list) {
  const Expr values{&recorder, list.content().node};
  const Expr position = local_positions(recorder, list.node);
  const NodeId rows = rows_of(recorder, list.node);
  const auto [filter, starts] =
      filter_rows((position == 0) | (values != values.at(pick(list.node, rows, position - 1))));
  const NodeId axis = recorder.add(Op::nest, {list.node, filter});
  const NodeId next = pick(axis, rows_of(recorder, axis), local_positions(recorder, axis) + 1);
  const Expr stop = is_valid(recorder, next)
                        .select(position.at(starts).at(next), counts(recorder, list.node).at(rows_of(recorder, axis)));
  return Columns::list(axis, Columns::leaf((stop - position.at(starts)).id));
}

Columns split(Recorder& recorder, const Value& items, const Value& lengths) {
  const Columns& given = lengths.columns;
  if (!given.without_option().is(Form::leaf) || !is_integer(recorder.dtype(given.without_option().node)))
    recorder.fail(ErrorKind::value,
                  fmt::format("counts are one dimension of integers, not {}", type_of(recorder, lengths).str()));
  Expr each = Expr{&recorder, given.without_option().node}.to(DType::int64);
  if (given.is(Form::option)) each = Expr{&recorder, given.node}.select(each, each.like(0));
  // Putting back the lists that were flattened needs no new axis, so both sides stay in one pipeline.
  const Node source = recorder.module[each.id];
  const NodeId axis =
      source.op == Op::counts
          ? source.operands[0]
          : recorder.make_lists(
                Op::lists, {recorder.require_rows((each >= 0).id, {ErrorKind::value, "a count is negative"}, each.id)});
  const Columns lists = as_variable(
      recorder,
      Columns::list(axis, with_length(recorder, items.columns, items.length.value(), recorder.type(axis).target)));
  return given.is(Form::option) ? Columns::option(recorder, given.node, lists) : lists;
}

// Deals `inner`, which are new lists of the items in `outer`, out to the lists that those items came from.
Columns regrouped(Recorder& recorder, const Columns& outer, const Columns& inner) {
  const auto ends_of = [&](NodeId axis) {
    return Expr{&recorder, recorder.add(Op::scan_lists,
                                        {recorder.regular(1, recorder.type(axis).rows()), counts(recorder, axis).id})};
  };
  const Expr ends = ends_of(outer.node);
  const Expr inner_ends = ends_of(inner.without_option().node);
  const Size rows = ends.shape()[0];
  const Size lists = inner_ends.shape()[0];
  Expr taken{&recorder, recorder.add({.op = Op::search, .operands = {inner_ends.id, ends.id}, .integers = {1}})};
  taken.id = recorder.require_rows((inner_ends.at(as_index(taken - 1, lists)) == ends).id,
                                   {ErrorKind::value, "the counts do not fit the list"}, taken.id);
  const NodeId axis =
      recorder.make_lists(Op::lists, {(taken - taken.at(as_index(arange(recorder, rows) - 1, rows))).id});
  return Columns::list(axis, with_length(recorder, inner, lists, recorder.type(axis).target));
}

TypeTracer unflattened(const Call& call, const Operand& x, int axis, const std::function<Columns(const Value&)>& cut) {
  Recorder& recorder = call.recorder();
  const Value value = call.read_awkward(x);
  if (is_outer_axis(recorder, value, axis)) {
    const Columns lists = cut(value);
    return call.result(Value::awkward(lists, recorder.type(lists.node).rows()));
  }
  bool is_used = false;
  return call.result(map_lists(recorder, value, axis, [&](const Columns& list, std::optional<NodeId> reached) {
    if (std::exchange(is_used, true))
      recorder.fail(ErrorKind::unsupported, "is not compiled for the lists of several fields at once");
    const Columns outer = reached ? emptied(recorder, list, *reached) : list;
    return regrouped(recorder, outer, cut(only_item(recorder, outer)));
  }));
}

}  // namespace
}  // namespace detail

using namespace detail;

TypeTracer as_awkward(const Operand& x) {
  const Call call("as_awkward", {x});
  return call.result(to_awkward(call.recorder(), call.read(x)));
}

TypeTracer to_numpy(const Operand& x) {
  const Call call("to_numpy", {x});
  Recorder& recorder = call.recorder();
  Value value = call.read(x);
  if (value.kind != Kind::awkward) return call.result(Value::dense(value.columns.node));
  if (!value.columns.innermost().is(Form::leaf))
    recorder.fail(ErrorKind::unsupported,
                  fmt::format("is compiled for numbers, not {}; pick a field", type_of(recorder, value).str()));
  value = value_of(to_regular(x, std::nullopt));
  value.columns = required(recorder, value.columns, std::nullopt);
  TypeTracer dense = call.result(Value::dense(to_dense(recorder, value).value()));
  note_borrowed(*Access::view(dense).base);
  return dense;
}

TypeTracer to_regular(const Operand& x, std::optional<int> axis) {
  const Call call("to_regular", {x});
  Recorder& recorder = call.recorder();
  return call.result(map_inner_lists(
      recorder, call.read_awkward(x), axis,
      [&](const Columns& list, std::optional<NodeId> reached) { return as_regular(recorder, list, reached); }));
}

TypeTracer from_regular(const Operand& x, std::optional<int> axis) {
  const Call call("from_regular", {x});
  Recorder& recorder = call.recorder();
  return call.result(map_inner_lists(recorder, call.read_awkward(x), axis,
                                     [&](const Columns& list, auto) { return as_variable(recorder, list); }));
}

TypeTracer num(const Operand& x, int axis) {
  const Call call("num", {x});
  Recorder& recorder = call.recorder();
  const Value value = call.read_awkward(x);
  if (is_outer_axis(recorder, value, axis)) return call.result(Value::dense(recorder.number(value.length.value())));
  return call.result(map_lists(
      recorder, value, axis, [&](const Columns& list, auto) { return Columns::leaf(counts(recorder, list.node).id); }));
}

TypeTracer local_index(const Operand& x, int axis) {
  const Call call("local_index", {x});
  Recorder& recorder = call.recorder();
  const Value value = call.read_awkward(x);
  refuse_uneven_fields(recorder, value, axis);
  return call.result(map_lists(recorder, value, axis, [&](const Columns& list, auto) {
    return Columns::list(list.node, Columns::leaf(local_positions(recorder, list.node).id));
  }));
}

TypeTracer run_lengths(const Operand& x) {
  const Call call("run_lengths", {x});
  Recorder& recorder = call.recorder();
  const Value value = call.read_awkward(x);
  dtype_of(recorder, value);
  return call.result(map_lists(recorder, value, -1, [&](const Columns& list, std::optional<NodeId> reached) {
    if (reached || list.content().is(Form::option))
      recorder.fail(ErrorKind::unsupported,
                    "is not compiled for an array that may hold None; use fill_none or drop_none first");
    return runs_of(recorder, list);
  }));
}

TypeTracer flatten(const Operand& x, std::optional<int> axis) {
  const Call call("flatten", {x});
  Recorder& recorder = call.recorder();
  const Value value = call.read_awkward(x);
  if (!axis) return call.result(all_numbers(recorder, value, false));
  if (is_outer_axis(recorder, value, *axis)) return call.result(without_none(recorder, value));
  TypeTracer flat = call.result(
      map_lists(recorder, value, *axis - 1, [&](const Columns& outer, auto) { return joined(recorder, outer); }));
  // As in Awkward, no dimension around the joined lists stays regular.
  const int joined_axis = *axis < 0 ? flat.ndim() + *axis : *axis - 1;
  for (int outer = 1; outer < joined_axis; ++outer) flat = from_regular(flat, outer);
  return flat;
}

TypeTracer ravel(const Operand& x) {
  const Call call("ravel", {x});
  return call.result(all_numbers(call.recorder(), call.read_awkward(x), true));
}

TypeTracer unflatten(const Operand& x, const TypeTracer& counts, int axis) {
  const Call call("unflatten", {x, counts});
  return unflattened(call, x, axis,
                     [&](const Value& items) { return split(call.recorder(), items, call.read_awkward(counts)); });
}

TypeTracer unflatten(const Operand& x, const Size& count, int axis) {
  const Call call("unflatten", {x});
  Recorder& recorder = call.recorder();
  return unflattened(call, x, axis, [&](const Value& items) {
    const Size& length = items.length.value();
    const Expr size{&recorder, recorder.number(count)};
    const NodeId fits = ((size >= 0) & (size <= Expr{&recorder, recorder.number(length)})).id;
    if (recorder.is_guardable(fits))
      recorder.require(fits, {ErrorKind::value, "the count is negative, or more than the length"}, fits);
    const Size rows = Size::floor_divide(length, count);
    const Range used{0, rows * count};
    return Columns::list(recorder.regular(rows, count),
                         take(recorder, items.columns, slice(recorder, recorder.positions(length), {&used, 1})));
  });
}

}  // namespace tracefuse
