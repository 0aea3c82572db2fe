// Sorting and running sums: the functions in which the order of a list's items matters.

#include <fmt/core.h>

#include <ranges>

#include "groups.h"
#include "ordering.h"
#include "tracefuse/reducers.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {

Expr sort_keys(Expr values, bool ascending, bool nan_comes_first) {
  if (is_complex(values.dtype()))
    values.recorder->fail(ErrorKind::unsupported, "is not compiled for lists of complex numbers");
  const DType dtype = item_size(values.dtype()) == 8 || values.dtype() == DType::uint32 ? DType::int64 : DType::int32;
  const auto directed = [&](Expr keys) { return ascending ? keys : ~keys; };
  if (values.dtype() == DType::uint64)
    return directed(values.to(dtype).apply(Op::bitwise_xor, values.to(dtype).like(Scalar::lowest(dtype))));
  if (!is_float(values.dtype())) return directed(values.to(dtype));
  const Expr magnitude = values.apply(Op::absolute).apply(Op::reinterpret);
  const Expr keys = directed((values < 0).select(magnitude.apply(Op::negative), magnitude));
  return is_nan(values).select(keys.like(nan_comes_first ? Scalar::lowest(dtype) : Scalar::highest(dtype)), keys);
}

NodeId order_by(NodeId axis, Expr keys) { return keys.recorder->add(Op::sort_lists, {axis, keys.id}); }

NodeId reorder_by(NodeId axis, NodeId order, Expr keys) {
  return keys.recorder->add(Op::gather, {order, order_by(axis, keys.at(order))});
}

namespace {

using Form = Columns::Form;

Columns sorted_lists(Recorder& recorder, const Columns& list, bool ascending, bool gives_positions) {
  const Columns& items = list.content();
  Expr keys = sort_keys({&recorder, items.without_option().node}, ascending, true);
  const Expr present{&recorder, items.node};
  if (items.is(Form::option)) keys = present.select(keys, keys.like(0));
  NodeId order = order_by(list.node, keys);
  if (items.is(Form::option)) order = reorder_by(list.node, order, (~present).to(DType::int32));
  return Columns::list(
      list.node,
      take(recorder, gives_positions ? Columns::leaf(local_positions(recorder, list.node).id) : items, order));
}

// The items that a reducer would combine trade places among themselves.
Columns sorted_across(Recorder& recorder, const Columns& list, bool ascending, bool gives_positions) {
  for (const Columns* each = &list; !each->is(Form::leaf); each = &each->content()) {
    if (each->is(Form::option))
      recorder.fail(ErrorKind::unsupported, "across lists that may hold None is not compiled; use fill_none first");
  }
  const Alignment aligned(recorder, list);
  const Expr values{&recorder, aligned.items.node};
  const Size count = values.shape()[0];
  const NodeId all = recorder.regular(1, count);
  const Expr group = arange(recorder, recorder.type(aligned.groups).target).at(aligned.groups);
  const NodeId sources = reorder_by(all, order_by(all, sort_keys(values, ascending, true)), group);
  const NodeId ranks = order_by(all, arange(recorder, count).at(order_by(all, group)));
  Columns result = Columns::leaf((gives_positions ? aligned.positions : values).at(sources).at(ranks).id);
  for (const NodeId axis : std::views::reverse(aligned.item_axes)) result = Columns::list(axis, std::move(result));
  return Columns::list(list.node, std::move(result));
}

TypeTracer sorted(const Call& call, const Operand& x, int axis, bool ascending, bool gives_positions) {
  Recorder& recorder = call.recorder();
  const Value value = call.read(x);
  if (value.kind != Kind::awkward) return sorted_dense(call, x, axis, ascending, gives_positions);
  if (!value.columns.innermost().is(Form::leaf))
    recorder.fail(ErrorKind::unsupported, "is compiled for numbers; index the array by the argsort of a field");
  return from_regular(call.result(map_lists(recorder, value, axis,
                                            [&](const Columns& list, auto) {
                                              return (list.depth() == 1 ? sorted_lists : sorted_across)(
                                                  recorder, list, ascending, gives_positions);
                                            })),
                      std::nullopt);
}

Columns running_sums(Recorder& recorder, const Columns& list) {
  const Columns& items = list.content();
  Expr values{&recorder, items.without_option().node};
  if (!is_inexact(values.dtype())) values = values.to(integer_dtype(!is_unsigned(values.dtype()), 8));
  if (items.is(Form::option)) values = Expr{&recorder, items.node}.select(values, values.like(-0.0));
  return map_leaves(recorder, list, [&](const Columns&) {
    return Columns::leaf(recorder.add(Op::scan_lists, {list.node, values.id}));
  });
}

}  // namespace
}  // namespace detail

using namespace detail;

TypeTracer sort(const Operand& x, int axis, bool ascending) {
  return sorted(Call("sort", {x}), x, axis, ascending, false);
}

TypeTracer argsort(const Operand& x, int axis, bool ascending) {
  return sorted(Call("argsort", {x}), x, axis, ascending, true);
}

TypeTracer cumsum(const Operand& x, std::optional<int> axis) {
  const Call call("cumsum", {x});
  Recorder& recorder = call.recorder();
  const TypeTracer array = call.result(call.read(x));
  dtype_of(recorder, value_of(array));
  if (array.kind() != Kind::awkward) return ufunc_accumulate("add", x, axis);
  if (!axis) return cumsum(ravel(array), 0);
  const int dimension = resolve_axis(recorder, *axis, array.ndim());
  if (dimension != array.ndim() - 1) return as_awkward(cumsum(to_numpy(array), axis));
  return call.result(map_lists(recorder, value_of(array), dimension,
                               [&](const Columns& list, auto) { return running_sums(recorder, list); }));
}

}  // namespace tracefuse
