#include "groups.h"

#include <algorithm>
#include <ranges>

namespace tracefuse::detail {
namespace {

// A list that is None has no items to reduce. A regular one keeps its size, and its items become None.
Columns none_moved_inside(Recorder& recorder, const Columns& lists) {
  const Columns& list = lists.without_option();
  if (!lists.is(Columns::Form::option) || !regular_size(recorder, list.node)) return none_as_empty(recorder, lists);
  const NodeId present = recorder.add(Op::gather, {lists.node, rows_of(recorder, list.node)});
  return Columns::list(list.node, Columns::option(recorder, present, list.content()));
}

}  // namespace

Groups Groups::dense(Recorder& recorder, Shape shape, std::vector<std::int64_t> axes, std::optional<NodeId> present) {
  Groups groups(recorder, Op::reduce, present);
  groups.shape_ = std::move(shape);
  groups.axes_ = std::move(axes);
  return groups;
}

Groups Groups::in_lists(Recorder& recorder, NodeId axis, std::optional<NodeId> present) {
  Groups groups(recorder, Op::reduce_lists, present);
  groups.groups_ = axis;
  groups.positions_ = local_positions(recorder, axis);
  return groups;
}

Groups Groups::scattered(NodeId index, Expr positions, std::optional<NodeId> present) {
  Groups groups(*positions.recorder, Op::reduce_at, present);
  groups.groups_ = index;
  groups.positions_ = positions;
  return groups;
}

Expr Groups::reduce(Reducer reducer, Expr x) const {
  Node node{.op = op_, .operands = {x.id}, .integers = axes_, .reducer = reducer};
  if (op_ != Op::reduce) node.operands.push_back(groups_);
  // Each step of a scattered reduction rounds to its dtype, and only wide ones are defined.
  if (op_ == Op::reduce_at && is_complex(x.dtype())) return Expr{&recorder_, recorder_.add(std::move(node))};
  if (op_ == Op::reduce_at && x.dtype() != DType::uint64)
    node.operands[0] = x.to(is_float(x.dtype()) ? DType::float64 : DType::int64).id;
  Expr result{&recorder_, recorder_.add(std::move(node))};
  if (op_ != Op::reduce_at) return result;
  const Op op = combiner(reducer);
  return result.apply(op, result.like(identity(op, x.dtype()))).to(x.dtype());
}

Expr Groups::fold(Reducer reducer, Expr x) const {
  if (finds_position(reducer))
    return present_ || op_ == Op::reduce_at ? find_among_present(reducer, x) : reduce(reducer, x);
  if (present_)
    x = Expr{&recorder_, *present_}.select(x, x.like(identity(combiner(reducer), component_dtype(x.dtype()))));
  return reduce(reducer, x);
}

// The first position of the best item. NaN is skipped, unless it is the first item present.
Expr Groups::find_among_present(Reducer reducer, Expr x) const {
  const bool is_min = reducer == Reducer::argmin;
  const Expr nowhere = positions_.like(Scalar::highest(DType::int64));
  Reducer extreme = is_min ? Reducer::min : Reducer::max;
  if (is_float(x.dtype())) {
    const Expr nan_leads = x.apply(Op::not_equal, x) & (positions_ == spread(fold(Reducer::min, positions_)));
    x = nan_leads.select(x.like(is_min ? Scalar::lowest(x.dtype()) : Scalar::highest(x.dtype())), x);
    extreme = is_min ? Reducer::nanmin : Reducer::nanmax;
  }
  const Expr found = fold(Reducer::min, (x == spread(fold(extreme, x))).select(positions_, nowhere));
  return (found == found.like(Scalar::highest(DType::int64))).select(found.like(-1), found);
}

Expr Groups::count() const {
  if (present_) return reduce(Reducer::sum, Expr{&recorder_, *present_}.to(DType::int64));
  if (op_ == Op::reduce_at) return reduce(Reducer::sum, positions_.like(1));
  if (op_ == Op::reduce_lists) return counts(recorder_, groups_);
  return {&recorder_, recorder_.view(Op::broadcast, recorder_.number(group_size()), result_shape(false))};
}

Expr Groups::spread(Expr x) const {
  if (op_ != Op::reduce) return x.at(op_ == Op::reduce_at ? groups_ : rows_of(recorder_, groups_));
  return {&recorder_, recorder_.view(Op::broadcast, x.reshape(result_shape(true)).id, shape_)};
}

Size Groups::group_size() const {
  Size size = 1;
  for (const std::int64_t axis : axes_) size = size * shape_[axis];
  return size;
}

Shape Groups::result_shape(bool keepdims) const {
  Shape shape;
  for (std::int64_t axis = 0; axis < std::ssize(shape_); ++axis) {
    if (std::ranges::count(axes_, axis) == 0) shape.push_back(shape_[axis]);
    else if (keepdims) shape.emplace_back(1);
  }
  return shape;
}

Alignment::Alignment(Recorder& recorder, const Columns& list)
    : items(list.content()), groups(rows_of(recorder, list.node)), positions(local_positions(recorder, list.node)) {
  while (items.depth() > 0) {
    const Columns inner = none_moved_inside(recorder, items);
    const auto size = regular_size(recorder, inner.node);
    const NodeId axis =
        size ? recorder.regular(recorder.type(groups).target, *size)
             : recorder.make_lists(
                   Op::lists,
                   {Groups::scattered(groups, positions, {}).fold(Reducer::max, counts(recorder, inner.node)).id});
    const NodeId rows = rows_of(recorder, inner.node);
    groups = pick(axis, recorder.add(Op::gather, {groups, rows}), local_positions(recorder, inner.node));
    positions = positions.at(rows);
    items = inner.content();
    item_axes.push_back(inner.node);
    group_axes.push_back(axis);
  }
}

Columns Alignment::arranged(Columns results) const {
  for (const NodeId axis : std::views::reverse(group_axes)) results = Columns::list(axis, std::move(results));
  return results;
}

}  // namespace tracefuse::detail
