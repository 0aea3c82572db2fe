#include <algorithm>
#include <limits>

#include "dense.h"
#include "lists.h"
#include "promotion.h"

namespace tracefuse {

using namespace detail;

namespace {

constexpr const char* negative_size = "negative dimensions are not allowed";

/// How far each item of a matrix is to the right of the main diagonal.
TypeTracer right_of_diagonal(const TypeTracer& like, const Size& rows, const Size& columns) {
  return arange(like, columns) - along(arange(like, rows), 0, 2);
}

TypeTracer triangle(const Call& call, const Operand& x, const Operand& k, bool is_lower) {
  const TypeTracer array = call.array(x);
  if (array.ndim() == 0) call.fail(ErrorKind::type, "needs an array, not a single number");
  const Shape shape = array.shape();
  const TypeTracer distance = right_of_diagonal(array, shape.end()[shape.size() == 1 ? -1 : -2], shape.back());
  return call.result(where(is_lower ? distance <= k : distance >= k, array, zeros(array, {}, array.dtype())));
}

}  // namespace

TypeTracer full(const TypeTracer& like, const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  const Call call("full", {value, like});
  for (const Size& size : shape) require_count(call, size, negative_size);
  const TypeTracer item = call.result(call.read(value));
  return copy(broadcast_to(astype(item, dtype.value_or(item.dtype())), shape));
}

TypeTracer copy(const Operand& x) {
  const Call call("copy", {x});
  if (Value array = call.read(x); array.kind == Kind::awkward) {
    array.columns = map_leaves(call.recorder(), array.columns, [&](const Columns& leaf) {
      return leaf.is(Columns::Form::leaf) ? Columns::leaf(call.recorder().add(Op::copy, {leaf.node})) : leaf;
    });
    return call.result(std::move(array));
  }
  TypeTracer copied = call.result(Expr{&call.recorder(), call.read_dense(x)}.apply(Op::copy));
  Access::view(copied).base->is_row_major = true;
  return copied;
}

TypeTracer arange(const TypeTracer& like, const Size& count, const Operand& start, const Operand& step,
                  std::optional<DType> dtype) {
  const Call call("arange", {start, step, like});
  require_count(call, count, negative_size);
  const DType wanted = dtype.value_or(promote(DType::int64, result_dtype(call, {start, step})));
  // The second number is not used where there is only one, so it need not fit.
  const Expr first{&call.recorder(), call.read_dense(astype(call.result(call.read(start)), wanted))};
  const Expr second = Expr{&call.recorder(), call.read_dense(call.array(start) + call.array(step))}.to(wanted);
  const Expr numbers = detail::arange(call.recorder(), count);
  if (wanted == DType::bool_) return call.result((numbers == 0).select(first.beside(numbers), second.beside(numbers)));
  const DType working = wanted == DType::float16 ? DType::float32 : wanted;
  const Expr spaced = first.to(working).beside(numbers) +
                      numbers.to(working) * (second.to(working) - first.to(working)).beside(numbers);
  if (!is_inexact(wanted)) return call.result(spaced);
  return call.result(
      (numbers == 0).select(first.beside(numbers), (numbers == 1).select(second.beside(numbers), spaced.to(wanted))));
}

std::pair<TypeTracer, TypeTracer> linspace(const TypeTracer& like, const Operand& start, const Operand& stop,
                                           const Size& count, bool endpoint) {
  const Call call("linspace", {start, stop, like});
  require_count(call, count, "the number of samples must not be negative");
  const DType dtype = result_dtype(call, {start, stop, 1.0});
  const TypeTracer first = astype(call.array(start), dtype);
  const TypeTracer last = astype(call.array(stop), dtype);
  const TypeTracer span = last - first;
  const TypeTracer steps = as_python_scalar(endpoint ? count - 1 : count, like);
  const TypeTracer positions = along(arange(like, count), 0, span.ndim() + 1);
  const TypeTracer numbers = astype(positions, dtype);
  const TypeTracer step = span / steps;
  TypeTracer samples =
      where(steps > 0, where(step == 0, numbers / steps * span, numbers * step), numbers * span) + first;
  if (endpoint) samples = where((positions == steps) & (steps > 0), last, samples);
  return {copy(samples), where(steps > 0, step, std::numeric_limits<double>::quiet_NaN())};
}

TypeTracer eye(const TypeTracer& like, const Size& rows, const Size& columns, const Operand& k, DType dtype) {
  const Call call("eye", {k, like});
  return copy(astype(right_of_diagonal(like, rows, columns) == k, dtype));
}

TypeTracer tril(const Operand& x, const Operand& k) { return triangle(Call("tril", {x, k}), x, k, true); }
TypeTracer triu(const Operand& x, const Operand& k) { return triangle(Call("triu", {x, k}), x, k, false); }

TypeTracer diag(const Operand& x, std::int64_t k) {
  const Call call("diag", {x});
  const TypeTracer array = call.array(x);
  require_ndim(call, array, 1, 2, "the array");
  if (array.ndim() == 2) return diagonal(x, k);
  const TypeTracer padded = pad(array, {{std::max<std::int64_t>(k, 0), std::max<std::int64_t>(-k, 0)}});
  const Size side = padded.shape()[0];
  return copy(where(eye(array, side, side, k, DType::bool_), padded, zeros(array, {}, array.dtype())));
}

std::vector<TypeTracer> meshgrid(const std::vector<Operand>& vectors, bool xy, bool sparse) {
  const Call call("meshgrid", vectors);
  const int ndim = static_cast<int>(vectors.size());
  std::vector<TypeTracer> grids;
  Shape shape(ndim);
  for (int i = 0; i < ndim; ++i) {
    const int axis = xy && i < 2 && ndim > 1 ? 1 - i : i;
    shape[axis] = grids.emplace_back(along(with_axis(call, vectors[i], std::nullopt).first, axis, ndim)).shape()[axis];
  }
  for (TypeTracer& grid : grids) grid = copy(sparse ? grid : broadcast_to(grid, shape));
  return grids;
}

Size as_size(const Operand& number) {
  const Call call("size", {number});
  const TypeTracer given = call.array(number);
  if (given.ndim() != 0 || !is_integer(given.dtype()))
    call.fail(ErrorKind::type, "a size is one integer, not " + given.type().str());
  return call.recorder().size_of(
      call.read_dense(checked(call, given >= 0, negative_size, astype(given, DType::int64))));
}

}  // namespace tracefuse
