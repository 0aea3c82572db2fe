#include "tracefuse/searching.h"

#include "complex_parts.h"
#include "dense.h"
#include "lists.h"
#include "ordering.h"
#include "tracefuse/histogram.h"

namespace tracefuse {
namespace detail {
namespace {

/// The index that sorts the rows of `arrays`, which have one shape, flattened. The last array decides first.
NodeId order_of_rows(const Call& call, const std::vector<TypeTracer>& arrays, bool ascending) {
  Recorder& recorder = call.recorder();
  const Shape shape = arrays[0].shape();
  const NodeId rows = recorder.regular(product(std::span(shape).first(shape.size() - 1)), shape.back());
  std::optional<NodeId> order;
  for (const TypeTracer& array : arrays) {
    const Expr flat = Expr{&recorder, call.read_dense(array)}.reshape({product(shape)});
    std::vector<Expr> keys{flat};
    if (is_complex(flat.dtype())) keys = {Complex::of(flat).im, Complex::of(flat).re, is_nan(flat)};
    for (const Expr& each : keys) {
      const Expr key = sort_keys(each, ascending, !ascending);
      order = order ? reorder_by(rows, *order, key) : order_by(rows, key);
    }
  }
  return order.value();
}

TypeTracer in_order(const Call& call, const TypeTracer& x, NodeId order) {
  return call.result(
      Expr{&call.recorder(), call.read_dense(x)}.reshape({product(x.shape())}).at(order).reshape(x.shape()));
}

TypeTracer positions_in_rows(const Call& call, const TypeTracer& like, NodeId order) {
  const TypeTracer flat = reshape(tracefuse::arange(like, product(like.shape())), like.shape());
  return in_order(call, flat, order) - (flat - positions_along(like, like.ndim() - 1));
}

}  // namespace

TypeTracer sorted_dense(const Call& call, const Operand& x, int axis, bool ascending, bool gives_positions) {
  const TypeTracer array = gives_positions ? with_axis(call, x, axis).first : call.array(x);
  const TypeTracer rows = moveaxis(array, axis, -1);
  const NodeId order = order_of_rows(call, {rows}, ascending);
  return call.result(
      moveaxis(gives_positions ? positions_in_rows(call, rows, order) : in_order(call, rows, order), -1, axis));
}

}  // namespace detail

using namespace detail;

std::vector<TypeTracer> nonzero(const Operand& x) {
  const Call call("nonzero", {x});
  const TypeTracer array = call.array(x);
  require_ndim(call, array, 1, array.ndim(), "the array");
  const Shape shape = array.shape();
  TypeTracer flat = arange(array, product(shape))[reshape(astype(array, DType::bool_), {product(shape)})];
  std::vector<TypeTracer> positions(shape.size(), flat);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    positions[0] = floor_divide(flat, shape[axis]);
    positions[axis] = flat - positions[0] * shape[axis];
    flat = positions[0];
  }
  return positions;
}

TypeTracer lexsort(const std::vector<Operand>& keys, int axis) {
  const Call call("lexsort", keys);
  std::vector<TypeTracer> rows;
  rows.reserve(keys.size());
  for (const Operand& key : keys)
    rows.push_back(moveaxis(
        conformed(call, call.array(key), call.array(keys[0]).shape(), "the keys must have one shape"), axis, -1));
  return copy(moveaxis(positions_in_rows(call, rows[0], order_of_rows(call, rows, true)), -1, axis));
}

TypeTracer isin(const Operand& x, const Operand& among) {
  const Call call("isin", {x, among});
  const TypeTracer values = call.array(x);
  const TypeTracer table = sort(with_axis(call, among, std::nullopt).first);
  // Only a comparison is exact for these, so each pair is compared.
  const DType common = result_dtype(call, {values, table});
  if (is_complex(common) || (is_float(common) && is_integer(values.dtype()) && is_integer(table.dtype())))
    return call.result(any(expand_dims(values, -1) == table, -1));
  const Size count = product(values.shape());
  const Expr places{&call.recorder(), call.read_dense(reshape(searchsorted(table, values), {count}))};
  const NodeId index = as_index(places, table.shape()[0]);
  const Expr found = Expr{&call.recorder(), call.read_dense(table)}.at(index).reshape(values.shape());
  return call.result((call.result(found) == values) &
                     call.result(is_valid(call.recorder(), index).reshape(values.shape())));
}

Unique unique(const Operand& x, std::optional<int> axis, bool equal_nan) {
  const Call call("unique", {x});
  Recorder& recorder = call.recorder();
  const auto [array, own] = with_axis(call, x, axis);
  const TypeTracer items = moveaxis(array, own, 0);
  const Shape shape = items.shape();
  const Size& length = shape[0];
  const std::int64_t width = known_size(call, product(std::span(shape).subspan(1)));
  const TypeTracer positions = arange(array, length);
  std::vector<TypeTracer> columns;
  for (std::int64_t column = width; column-- > 0;)
    columns.push_back(reshape(items, {length, width})[{Slice{}, Size(column)}]);
  const NodeId order = order_of_rows(call, columns.empty() ? std::vector{positions} : columns, true);

  TypeTracer is_first = positions == 0;
  for (const TypeTracer& column : columns) {
    const TypeTracer sorted = in_order(call, column, order);
    const TypeTracer before = roll(sorted, 1);
    const bool merges_nan = equal_nan && shape.size() == 1;
    is_first = is_first | (merges_nan ? (sorted != before) & ~(isnan(sorted) & isnan(before)) : sorted != before);
  }
  const TypeTracer starts = positions[is_first];
  const TypeTracer ends = roll(starts, -1);
  const NodeId inverse = recorder.add(
      {.op = Op::update,
       .operands = {recorder.fill(Scalar(std::int64_t{0}), {length}), call.read_dense(cumsum(is_first) - 1), order},
       .integers = {0},
       .sizes = {0}});
  const TypeTracer sorted_items = call.result(Expr{&recorder, call.read_dense(items)}.at(order));
  return {call.result(moveaxis(sorted_items[is_first], 0, own)), in_order(call, positions, order)[is_first],
          call.result(Expr{&recorder, inverse}.reshape(axis ? Shape{length} : call.array(x).shape())),
          where(ends == 0, length, ends) - starts};
}

}  // namespace tracefuse
