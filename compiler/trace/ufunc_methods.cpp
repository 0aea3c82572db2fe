// A ufunc's reduce, accumulate, outer and at. Each takes the quickest way that the ufunc's algebra allows.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "dense.h"
#include "groups.h"
#include "tracefuse/control.h"

namespace tracefuse {
namespace detail {
namespace {

/// A ufunc that the graph reduces by itself.
struct Primitive {
  std::string_view ufunc;
  std::string_view reducer_name;
  Reducer reducer;
};

constexpr auto primitives = std::to_array<Primitive>({{"add", "sum", Reducer::sum},
                                                      {"multiply", "prod", Reducer::prod},
                                                      {"minimum", "min", Reducer::min},
                                                      {"maximum", "max", Reducer::max},
                                                      {"logical_and", "all", Reducer::min},
                                                      {"logical_or", "any", Reducer::max}});

constexpr auto associative = std::to_array<std::string_view>(
    {"add", "multiply", "minimum", "maximum", "fmin", "fmax", "bitwise_and", "bitwise_or", "bitwise_xor", "logical_and",
     "logical_or", "logical_xor", "logaddexp", "logaddexp2", "hypot"});

const Primitive* primitive_of(std::string_view name, DType dtype) {
  const auto* found = std::ranges::find(primitives, name, &Primitive::ufunc);
  return found == primitives.end() || (is_complex(dtype) && name != "add") ? nullptr : found;
}

/// On booleans, a sum is `any` and a product `all`.
Reducer reducer_for(const Primitive& primitive, DType dtype) {
  if (dtype != DType::bool_) return primitive.reducer;
  return primitive.reducer == Reducer::sum || primitive.reducer == Reducer::max ? Reducer::max : Reducer::min;
}

/// The numbers in the dtype that they are combined in.
TypeTracer running_type(const Call& call, std::string_view name, const TypeTracer& x, std::optional<DType> dtype) {
  const bool widens = (name == "add" || name == "multiply") && !is_inexact(x.dtype());
  const TypeTracer given = astype(x, dtype.value_or(widens ? integer_dtype(!is_unsigned(x.dtype()), 8) : x.dtype()));
  const DType combined = ufunc(name, {given, given}).dtype();
  if (combined == DType::bool_ && given.dtype() != DType::bool_ && !name.starts_with("logical"))
    call.fail(ErrorKind::type, fmt::format("{} does not give what it takes", name));
  return astype(given, combined);
}

TypeTracer scanned(const Call& call, Reducer reducer, const TypeTracer& x, int axis) {
  const TypeTracer rows = moveaxis(x, axis, -1);
  const Shape shape = rows.shape();
  Recorder& recorder = call.recorder();
  const Expr flat = Expr{&recorder, call.read_dense(rows)}.reshape({product(shape)});
  const NodeId lists = recorder.regular(product(std::span(shape).first(shape.size() - 1)), shape.back());
  const Expr numbers = flat.dtype() == DType::bool_ ? flat.to(DType::uint8) : flat;
  const Expr running{&recorder,
                     recorder.add({.op = Op::scan_lists, .operands = {lists, numbers.id}, .reducer = reducer})};
  return moveaxis(call.result(running.to(flat.dtype()).reshape(shape)), -1, axis);
}

// Each round combines twice as many items as the one before.
TypeTracer doubled(const Call& call, std::string_view name, const TypeTracer& x, int axis) {
  const Size length = x.shape()[axis];
  return while_loop(
      [&](const State& now) { return now[1] < length; },
      [&](const State& now) -> State {
        const TypeTracer earlier = tracefuse::take(now[0], maximum(tracefuse::arange(x, length) - now[1], 0), axis);
        return {where(positions_along(x, axis) >= now[1], ufunc(name, {earlier, now[0]}), now[0]), now[1] * 2};
      },
      {x, size_scalar(call, 1)})[0];
}

TypeTracer one_by_one(std::string_view name, const TypeTracer& x, int axis) {
  const auto step = [&](const TypeTracer& i, const State& now) {
    assign(now[0], {i}, ufunc(name, {now[0][i - 1], now[0][i]}));
    return now;
  };
  return moveaxis(fori_loop(1, x.shape()[axis], step, {moveaxis(x, axis, 0)})[0], 0, axis);
}

}  // namespace
}  // namespace detail

using namespace detail;

TypeTracer ufunc_accumulate(std::string_view name, const Operand& x, std::optional<int> axis,
                            std::optional<DType> dtype) {
  const Call call(fmt::format("{}.accumulate", name), {x});
  const auto [given, own] = with_axis(call, x, axis);
  const TypeTracer array = running_type(call, name, given, dtype);
  if (const Primitive* primitive = primitive_of(name, array.dtype()))
    return call.result(scanned(call, reducer_for(*primitive, array.dtype()), array, own));
  return call.result(std::ranges::count(associative, name) > 0 ? doubled(call, name, array, own)
                                                               : one_by_one(name, array, own));
}

TypeTracer cumprod(const Operand& x, std::optional<int> axis) {
  const Call call("cumprod", {x});
  return ufunc_accumulate("multiply", x, axis);
}

TypeTracer ufunc_reduce(std::string_view name, const Operand& x, const Axes& axes, const ReduceOptions& options,
                        const std::optional<Operand>& initial) {
  const Call call(fmt::format("{}.reduce", name), {x, initial.value_or(0)});
  TypeTracer array = running_type(call, name, call.array(x), options.dtype);
  const DType dtype = array.dtype();
  const auto start = [&] { return astype(call.result(call.read(initial.value())), dtype); };
  const Primitive* primitive = primitive_of(name, name == "multiply" ? component_dtype(dtype) : dtype);
  // Without their first factor, the others could overflow or underflow.
  const bool starts_product = initial && name == "multiply" && is_float(dtype);
  if (primitive != nullptr && !starts_product) {
    ReduceOptions own{.keepdims = options.keepdims, .dtype = dtype, .where = options.where};
    if (initial && name.ends_with("imum")) own.initial = identity(combiner(primitive->reducer), dtype);
    const TypeTracer result = reduce(primitive->reducer_name, array, axes, own);
    return initial ? ufunc(name, {start(), result}) : result;
  }
  if (options.where && !starts_product) call.fail(ErrorKind::unsupported, "is not compiled with a mask");
  if (options.where) array = where(broadcast_to(*options.where, array.shape()), array, 1);
  const std::vector<std::int64_t> resolved = resolve_axes(call.recorder(), axes, array.ndim());
  if (resolved.size() > 1 && std::ranges::count(associative, name) == 0)
    call.fail(ErrorKind::value, "depends on the order, so it takes one axis at most");
  const Shape shape = Groups::dense(call.recorder(), array.shape(), resolved).result_shape(options.keepdims);
  array = merged_last(array, resolved);
  Shape one = array.shape();
  one.back() = 1;
  if (initial) array = concat({broadcast_to(start(), one), array}, -1);
  if (starts_product) return call.result(reshape(prod(array, -1), shape));
  array = long_enough(call, array, array.ndim() - 1, 1, "cannot reduce an empty axis, since there is no identity");
  return call.result(reshape(ufunc_accumulate(name, array, -1, dtype)[{ellipsis, Size(-1)}], shape));
}

TypeTracer ufunc_outer(std::string_view name, const Operand& a, const Operand& b) {
  const Call call(fmt::format("{}.outer", name), {a, b});
  Shape shape = call.array(a).shape();
  shape.resize(shape.size() + call.array(b).ndim(), 1);
  return ufunc(name, {reshape(call.array(a), shape), call.array(b)});
}

void ufunc_at(std::string_view name, const TypeTracer& target, const std::vector<Key>& keys, const Operand& values) {
  const Call call(fmt::format("{}.at", name), {values, target});
  const Size total = product(target.shape());
  const TypeTracer picked = reshape(arange(target, total), target.shape()).index(keys);
  const Size count = product(picked.shape());
  const TypeTracer places = reshape(picked, {count});
  const TypeTracer amounts = reshape(broadcast_to(call.array(values), picked.shape()), {count});
  const TypeTracer flat = reshape(copy(target), {total});
  const bool subtracts = name == "subtract";
  const Primitive* primitive = primitive_of(subtracts ? "add" : name, target.dtype());
  // Where each step would round to an integer or to a boolean, the order matters.
  const DType common = result_dtype(call, {flat, amounts});
  const bool only_wraps = is_integer(target.dtype()) && is_integer(common) && !name.ends_with("imum");
  const bool keeps_dtype = name.starts_with("logical") ? target.dtype() == DType::bool_
                                                       : common == target.dtype() || only_wraps ||
                                                             (is_float(target.dtype()) && is_float(common));
  if (primitive != nullptr && keeps_dtype) {
    const Expr numbers = Expr{&call.recorder(), call.read_dense(amounts)}.to(common);
    const Expr positions{&call.recorder(), call.read_dense(places)};
    const Expr items = name.starts_with("logical") ? numbers.to(DType::bool_) : numbers;
    const Expr combined = Groups::scattered(as_index(positions, total), positions, {})
                              .fold(reducer_for(*primitive, items.dtype()), items);
    assign(target, reshape(ufunc(name, {flat, call.result(combined)}), target.shape()));
    return;
  }
  const auto step = [&](const TypeTracer& i, const State& now) {
    assign(now[0], {places[i]}, ufunc(name, {now[0][places[i]], amounts[i]}));
    return now;
  };
  assign(target, reshape(fori_loop(0, count, step, {flat})[0], target.shape()));
}

}  // namespace tracefuse
