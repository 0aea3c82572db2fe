#include "dense.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "indexing.h"
#include "promotion.h"

namespace tracefuse::detail {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::vector<std::int64_t> resolve_axes(const Recorder& recorder, const Axes& axes, int ndim) {
  std::vector<std::int64_t> resolved(axes.chosen ? axes.chosen->size() : ndim);
  std::iota(resolved.begin(), resolved.end(), 0);
  if (axes.chosen)
    std::ranges::transform(*axes.chosen, resolved.begin(),
                           [&](int axis) { return resolve_axis(recorder, axis, ndim); });
  std::ranges::sort(resolved);
  if (std::ranges::adjacent_find(resolved) != resolved.end()) recorder.fail(ErrorKind::value, "an axis is repeated");
  return resolved;
}

TypeTracer slab(const TypeTracer& x, int axis, const Size& start, const Size& count) {
  const Call call("slice", {x});
  std::vector<Range> ranges;
  for (const Size& size : x.shape()) ranges.push_back({0, size});
  ranges[axis] = {start, count};
  return call.view(x, slice(call.recorder(), call.read_dense(x), ranges));
}

TypeTracer along(const TypeTracer& vector, int axis, int ndim) {
  Shape shape(ndim, 1);
  shape[axis] = vector.shape()[0];
  return reshape(vector, shape);
}

TypeTracer positions_along(const TypeTracer& x, int axis) {
  return along(tracefuse::arange(x, x.shape()[axis]), axis, x.ndim());
}

std::pair<TypeTracer, int> with_axis(const Call& call, const Operand& x, std::optional<int> axis) {
  const TypeTracer array = call.array(x);
  if (axis && array.ndim() > 0) return {array, resolve_axis(call.recorder(), *axis, array.ndim())};
  return {reshape(array, {product(array.shape())}), resolve_axis(call.recorder(), axis.value_or(0), 1)};
}

TypeTracer merged_last(const TypeTracer& x, const std::vector<std::int64_t>& axes) {
  const Shape own = x.shape();
  std::vector<int> order;
  Shape shape;
  Size merged = 1;
  for (int axis = 0; axis < std::ssize(own); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    order.push_back(axis);
    shape.push_back(own[axis]);
  }
  for (const std::int64_t axis : axes) merged = merged * own[order.emplace_back(axis)];
  shape.push_back(merged);
  return reshape(transpose(x, order), shape);
}

std::int64_t known_size(const Call& call, const Size& size) {
  return call.recorder().guarded_value(call.recorder().number(size)).as<std::int64_t>();
}

TypeTracer size_scalar(const Call& call, const Size& size) { return call.array(size); }

TypeTracer checked(const Call& call, const TypeTracer& holds, const std::string& problem, const TypeTracer& value) {
  const Expr given{&call.recorder(), call.read_dense(value)};
  return call.result(Value::dense(given.only_if({&call.recorder(), call.read_dense(holds)}, problem).id));
}

void require_count(const Call& call, const Size& count, const std::string& problem) {
  Recorder& recorder = call.recorder();
  if (count.is_nonnegative()) return;
  const NodeId holds = recorder.add(Op::less_equal, {recorder.number(0), recorder.number(count)});
  if (recorder.is_guardable(holds)) recorder.require(holds, {ErrorKind::value, problem}, holds);
}

TypeTracer long_enough(const Call& call, const TypeTracer& x, int axis, const Size& least, const std::string& problem) {
  Recorder& recorder = call.recorder();
  const Shape shape = x.shape();
  if ((shape[axis] - least).is_nonnegative()) return x;
  const NodeId length = recorder.number(shape[axis]);
  const NodeId holds = recorder.add(Op::less_equal, {recorder.number(least), length});
  const NodeId passed = recorder.require(holds, {ErrorKind::value, problem}, length);
  if (passed == length) return x;
  // A check on the items would not run where there are none, so the array passes through a checked length.
  Shape proven = shape;
  proven[axis] = recorder.size_of(passed);
  return conformed(call, conformed(call, x, proven, problem), shape, problem);
}

TypeTracer conformed(const Call& call, const TypeTracer& x, const Shape& shape, const std::string& problem) {
  const Shape own = x.shape();
  const Failure failure{ErrorKind::value, fmt::format("{}: {} stands where {} is needed", problem, x.type().str(),
                                                      Type::dense(shape, x.dtype()).str())};
  if (own.size() != shape.size()) call.fail(failure.kind, failure.message);
  for (std::size_t axis = 0; axis < own.size(); ++axis) call.recorder().require_equal(own[axis], shape[axis], failure);
  return call.view(x, call.recorder().view(Op::conform, call.read_dense(x), shape));
}

void require_ndim(const Call& call, const TypeTracer& x, int least, int most, const char* what) {
  if (x.ndim() < least || x.ndim() > most)
    call.fail(ErrorKind::value, fmt::format("{} has too {} dimensions: it is {}", what,
                                            x.ndim() < least ? "few" : "many", x.type().str()));
}

DType result_dtype(const Call& call, const std::vector<Operand>& operands) {
  return common_dtype(call.recorder(), call.read_all(operands));
}

}  // namespace tracefuse::detail
