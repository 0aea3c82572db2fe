// NumPy's functions that only rearrange a dense array.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "broadcasting.h"
#include "dense.h"
#include "tracefuse/structure.h"

namespace tracefuse {

using namespace detail;

namespace {

bool keeps_contiguous(const Recorder& recorder, const Node& step) {
  if (step.op != Op::slice) return step.op == Op::reshape || step.op == Op::conform || step.op == Op::gather;
  const Shape from = recorder.shape(step.operands[0]);
  bool is_outermost = true;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (step.integers[axis] != 1 || (!is_outermost && step.type.shape[axis] != from[axis])) return false;
    is_outermost = is_outermost && step.type.shape[axis] == 1;
  }
  return true;
}

bool is_contiguous(const Recorder& recorder, const View& view) {
  return view.base->is_row_major &&
         std::ranges::all_of(view.steps, [&](const Node& step) { return keeps_contiguous(recorder, step); });
}

void note_merge(View& view) {
  const bool was_sure = !view.merge || view.merge->is_surely_view;
  view.merge = {view.merge ? view.merge->writes_before : view.base->writes,
                was_sure && is_contiguous(*view.base->recorder, view)};
}

}  // namespace

TypeTracer contiguous(const Operand& x) {
  View view = Access::view(Call("ascontiguousarray", {x}).view(x, std::vector<Node>()));
  note_merge(view);
  return Access::tracer(std::move(view));
}

TypeTracer transpose(const Operand& x, const std::optional<std::vector<int>>& axes) {
  const Call call("transpose", {x});
  Recorder& recorder = call.recorder();
  const NodeId node = call.read_dense(x);
  const int ndim = static_cast<int>(recorder.shape(node).size());
  std::vector<std::int64_t> reversed(ndim);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<std::int64_t> order = axes ? std::vector<std::int64_t>() : reversed;
  for (const int axis : axes.value_or(std::vector<int>())) order.push_back(resolve_axis(recorder, axis, ndim));
  if (!std::ranges::is_permutation(order, reversed)) {
    recorder.fail(ErrorKind::value, fmt::format("the axes must name each of the {} dimensions once", ndim));
  }
  return call.view(x, recorder.add({.op = Op::transpose, .operands = {node}, .integers = order}));
}

TypeTracer reshape(const Operand& x, const Shape& shape) {
  const Call call("reshape", {x});
  Recorder& recorder = call.recorder();
  const NodeId node = call.read_dense(x);
  const Size total = product(recorder.shape(node));
  const auto is_negative = [](const Size& size) { return size.constant().value_or(0) < 0; };
  if (std::ranges::count_if(shape, is_negative) > 1) recorder.fail(ErrorKind::value, "only one size may be left open");

  Shape resolved = shape;
  if (const auto open = std::ranges::find_if(resolved, is_negative); open != resolved.end()) {
    *open = 1;
    const Size others = product(resolved);
    const NodeId determined = recorder.add(Op::not_equal, {recorder.number(others), recorder.number(0)});
    if (recorder.is_guardable(determined)) {
      recorder.require(determined, {ErrorKind::value, "a size cannot be left open beside a size of 0"}, node);
    }
    *open = Size::floor_divide(total, others);
  }
  recorder.require_equal(
      total, product(resolved),
      {ErrorKind::value, fmt::format("cannot reshape {} into {}: the numbers of items differ",
                                     recorder.type(node).str(), Type::dense(shape, recorder.dtype(node)).str())});
  View view = Access::view(call.view(x, recorder.view(Op::reshape, node, resolved)));
  const Shape wide = without_ones(recorder.shape(node));
  if (wide.size() > 1 && wide != without_ones(resolved)) note_merge(view);
  return Access::tracer(std::move(view));
}

TypeTracer broadcast_to(const Operand& x, const Shape& shape) {
  const Call call("broadcast_to", {x});
  Recorder& recorder = call.recorder();
  const NodeId node = call.read_dense(x);
  const Shape own = recorder.shape(node);
  const Failure failure{ErrorKind::value, fmt::format("cannot broadcast {} to {}", recorder.type(node).str(),
                                                      Type::dense(shape, recorder.dtype(node)).str())};
  const bool has_negative =
      std::ranges::any_of(shape, [](const Size& size) { return size.constant().value_or(0) < 0; });
  if (own.size() > shape.size() || has_negative) recorder.fail(failure.kind, failure.message);
  auto goal = shape.end() - std::ssize(own);
  for (const Size& size : own) {
    if (size != *goal && !recorder.is_one(size)) recorder.require_equal(size, *goal, failure);
    ++goal;
  }
  // Even where nothing stretches, the view cannot be written.
  return call.view(x, {{.op = Op::conform, .type = {.shape = stretched_sizes(recorder, own, shape)}},
                       {.op = Op::broadcast, .type = {.shape = shape}}});
}

}  // namespace tracefuse
