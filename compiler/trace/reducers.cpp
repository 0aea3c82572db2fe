#include "tracefuse/reducers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "complex_parts.h"
#include "dense.h"
#include "groups.h"
#include "promotion.h"
#include "reducer_names.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/missing.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

struct Request {
  const Groups& groups;
  Expr x;
  const ReduceOptions& options;
  bool is_awkward;
  /// Awkward's min and max skip NaN within lists, but not over a whole array.
  bool skips_nan;
  std::optional<Expr> weight{};
};

template <Reducer Which>
Expr accumulate(const Request& request) {
  const DType own = request.x.dtype();
  const DType dtype = request.options.dtype.value_or(is_inexact(own) ? own : integer_dtype(!is_unsigned(own), 8));
  if (dtype != DType::bool_) return request.groups.fold(Which, request.x.to(dtype));
  return request.groups.fold(Which == Reducer::sum ? Reducer::max : Reducer::min, request.x.to(dtype));
}

template <Reducer Which, Reducer SkippingNan = Which>
Expr extreme(const Request& request) {
  const Reducer reducer = request.skips_nan && is_float(request.x.dtype()) ? SkippingNan : Which;
  const Expr result = request.groups.fold(reducer, request.x);
  return request.options.initial ? result.apply(combiner(reducer), result.like(*request.options.initial)) : result;
}

Expr peak_to_peak(const Request& request) {
  if (request.x.dtype() == DType::bool_) request.x.recorder->fail(ErrorKind::type, "is not defined for bool");
  const Expr range = extreme<Reducer::max, Reducer::nanmax>(request) - extreme<Reducer::min, Reducer::nanmin>(request);
  if (!request.is_awkward || request.options.mask_identity.value_or(true)) return range;
  const Expr wide = range.to(promote(range.dtype(), DType::int64));
  return (request.groups.count() > 0).select(wide, wide.like(0));
}

template <Reducer Which>
Expr logical(const Request& request) {
  return request.groups.fold(Which, request.x.to(DType::bool_));
}

Expr count_items(const Request& request) { return request.groups.count(); }
Expr count_nonzero(const Request& request) {
  return request.groups.fold(Reducer::sum, request.x.to(DType::bool_).to(DType::int64));
}

Expr as_real(const Request& request) {
  const DType own = request.x.dtype();
  const DType dtype =
      request.options.dtype.value_or(request.is_awkward ? promote(own, DType::float64) : inexact_or_float64(own));
  if (!is_inexact(dtype)) request.x.recorder->fail(ErrorKind::unsupported, "is compiled only with a float as dtype");
  return request.x.to(dtype);
}

// A count may not be exact in float32.
Expr divided(Expr total, Expr count) {
  if (is_complex(total.dtype()))
    return Complex{divided(Complex::of(total).re, count), divided(Complex::of(total).im, count)}.joined();
  return (total.to(DType::float64) / count.to(DType::float64)).to(total.dtype());
}

// As in Awkward, a value that is not finite spoils the weights too.
Expr total_weight(const Request& request) {
  if (!request.weight) return request.groups.count().to(DType::float64);
  return request.groups.fold(Reducer::sum, as_real(request) * 0 + request.weight->to(DType::float64));
}

Expr weighted(const Request& request, Expr x) { return request.weight ? x * request.weight->to(x.dtype()) : x; }

Expr mean(const Request& request) {
  return divided(request.groups.fold(Reducer::sum, weighted(request, as_real(request))), total_weight(request));
}

// Two passes, so that nothing cancels.
Expr variance(const Request& request) {
  const Expr deviation = as_real(request) - request.groups.spread(mean(request));
  const auto square = [&](Expr part) { return weighted(request, part) * part; };
  const Complex parts = Complex::of(deviation);
  const Expr squares = request.groups.fold(
      Reducer::sum, is_complex(deviation.dtype()) ? square(parts.re) + square(parts.im) : square(deviation));
  const Expr count = total_weight(request);
  if (request.options.ddof == 0) return divided(squares, count);
  const Expr freedom = count - request.options.ddof;
  return request.is_awkward ? squares / count * (count / freedom)
                            : divided(squares, freedom.apply(Op::maximum, count.like(0)));
}

Expr deviation(const Request& request) { return variance(request).apply(Op::sqrt); }

enum class Empty : std::uint8_t { has_identity, has_no_value, has_no_position };

struct Recipe {
  std::string_view name;
  Expr (*compose)(const Request&);
  Empty empty = Empty::has_identity;
};

constexpr auto recipes = std::to_array<Recipe>({
    {"sum", accumulate<Reducer::sum>},
    {"prod", accumulate<Reducer::prod>},
    {"min", extreme<Reducer::min, Reducer::nanmin>, Empty::has_no_value},
    {"max", extreme<Reducer::max, Reducer::nanmax>, Empty::has_no_value},
    {"ptp", peak_to_peak, Empty::has_no_value},
    {"argmin", extreme<Reducer::argmin>, Empty::has_no_position},
    {"argmax", extreme<Reducer::argmax>, Empty::has_no_position},
    {"any", logical<Reducer::max>},
    {"all", logical<Reducer::min>},
    {"count", count_items},
    {"count_nonzero", count_nonzero},
    {"mean", mean},
    {"var", variance},
    {"std", deviation},
});

class Reduction {
 public:
  Reduction(Recorder& recorder, const Recipe& recipe, const ReduceOptions& options)
      : recorder_(recorder), recipe_(recipe), options_(options) {}

  [[nodiscard]] Value of_dense(Expr x, const Axes& axes, std::optional<NodeId> present) const {
    const Groups groups =
        Groups::dense(recorder_, x.shape(), resolve_axes(recorder_, axes, static_cast<int>(x.shape().size())), present);
    // NumPy rounds to float16 only at the end.
    const bool is_half = x.dtype() == DType::float16 && !options_.dtype && recipe_.name != "ptp";
    const Expr value = recipe_.compose({groups, is_half ? x.to(DType::float32) : x, options_, false, false});
    NodeId result = is_half && is_float(value.dtype()) ? value.to(DType::float16).id : value.id;
    if (recipe_.empty != Empty::has_identity && !options_.initial) {
      const Expr filled = Expr{&recorder_, recorder_.number(groups.group_size())} > 0;
      result = recorder_.require(filled.id,
                                 {ErrorKind::value, "cannot reduce an empty axis, since there is no identity"}, result);
    }
    return Value::dense(recorder_.view(Op::reshape, result, groups.result_shape(options_.keepdims)));
  }

  [[nodiscard]] Value of_awkward(const Value& x, const Axes& axes) const {
    if (!axes.chosen) return of_everything(x);
    if (axes.chosen->size() != 1) recorder_.fail(ErrorKind::type, "an Awkward array is reduced along one axis, or all");
    const int depth = x.columns.depth();
    const int axis = resolve_axis(recorder_, axes.chosen->front(), depth + 1);
    if (depth == 0) return of_everything(x);
    if (const auto dense = to_dense(recorder_, x); dense && axis < depth) return across_regular(*dense, axis);
    return map_lists(recorder_, x, axis, [&](const Columns& list, auto) {
      const Columns result = axis == depth ? in_lists(list.node, list.content()) : across_lists(list);
      return options_.keepdims ? Columns::list(recorder_.regular(recorder_.type(list.node).rows(), 1), result) : result;
    });
  }

 private:
  static std::optional<NodeId> present_in(const Columns& items) {
    return items.is(Form::option) ? std::optional(items.node) : std::nullopt;
  }

  [[nodiscard]] Columns with_awkward_rules(const Groups& groups, const Columns& items, bool skips_nan) const {
    // With weights, each item is a pair.
    const Columns& numbers = items.without_option();
    Request request{
        groups, {&recorder_, options_.weight ? numbers.contents[0].node : numbers.node}, options_, true, skips_nan};
    if (options_.weight) request.weight = Expr{&recorder_, numbers.contents[1].node};
    const Expr result = recipe_.compose(request);
    if (!options_.mask_identity.value_or(recipe_.empty != Empty::has_identity)) return Columns::leaf(result.id);
    const Expr present = recipe_.empty == Empty::has_no_position ? result >= 0 : groups.count() > 0;
    return Columns::option(recorder_, present.id, Columns::leaf(result.id));
  }

  [[nodiscard]] Columns in_lists(NodeId axis, const Columns& items) const {
    return with_awkward_rules(Groups::in_lists(recorder_, axis, present_in(items)), items, true);
  }

  [[nodiscard]] Columns across_lists(const Columns& list) const {
    const Alignment aligned(recorder_, list);
    return aligned.arranged(with_awkward_rules(
        Groups::scattered(aligned.groups, aligned.positions, present_in(aligned.items)), aligned.items, true));
  }

  [[nodiscard]] Columns reshaped(Columns columns, const Shape& shape) const {
    columns.node = recorder_.view(Op::reshape, columns.node, shape);
    for (Columns& content : columns.contents) content = reshaped(content, shape);
    return columns;
  }

  [[nodiscard]] Value of_everything(const Value& x) const {
    const Value flat = flattened(recorder_, x);
    const Size& length = flat.length.value();
    Columns result = recipe_.empty == Empty::has_no_position
                         ? in_lists(recorder_.regular(1, length), flat.columns)
                         : with_awkward_rules(Groups::dense(recorder_, {length}, {0}, present_in(flat.columns)),
                                              flat.columns, false);
    if (!options_.keepdims) return {result.is(Form::option) ? Kind::awkward : Kind::numpy, reshaped(result, {})};
    result = reshaped(result, {1});
    for (int depth = 0; depth < x.columns.depth(); ++depth) result = Columns::list(recorder_.regular(1, 1), result);
    return Value::awkward(result, 1);
  }

  // Moves the axis innermost, so that sums are as accurate and as fast as in a dense array.
  [[nodiscard]] Value across_regular(NodeId dense, int axis) const {
    const Shape shape = recorder_.shape(dense);
    std::vector<std::int64_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
    const NodeId moved = recorder_.add({.op = Op::transpose, .operands = {dense}, .integers = order});
    const Shape kept = Groups::dense(recorder_, shape, {axis}).result_shape(options_.keepdims);
    Columns result = in_lists(recorder_.regular(product(kept), shape[axis]),
                              Columns::leaf(recorder_.view(Op::reshape, moved, {product(shape)})));
    return regular_lists(recorder_, std::move(result), kept);
  }

  Recorder& recorder_;
  const Recipe& recipe_;
  const ReduceOptions& options_;
};

TypeTracer skipping_nan(const Call& call, std::string_view name, const TypeTracer& x, const Axes& axes,
                        ReduceOptions options) {
  if (!is_inexact(x.dtype())) return reduce(name, x, axes, options);
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const TypeTracer counts = options.where ? ~isnan(x) & *options.where : ~isnan(x);
  const TypeTracer found = count_nonzero(counts, axes, {.keepdims = options.keepdims});
  if (name.ends_with("min") || name.ends_with("max")) {
    const double worst = (name.ends_with("min") ? 1 : -1) * std::numeric_limits<double>::infinity();
    const TypeTracer best = reduce(name, where(counts, x, worst), axes, options);
    if (name.starts_with("arg")) return checked(call, found > 0, "all numbers of a slice are NaN", best);
    return options.initial ? best : where(found > 0, best, nan);
  }
  options.where = counts;
  const TypeTracer result = reduce(name, x, axes, options);
  return name == "var" || name == "std" ? where(found > options.ddof, result, nan) : result;
}

// No reducer takes both parts at once, so these go by way of running products, or of the order of a sort.
TypeTracer of_complex(const Call& call, std::string_view name, TypeTracer x, const Axes& axes,
                      const ReduceOptions& options) {
  const std::vector<std::int64_t> resolved = resolve_axes(call.recorder(), axes, x.ndim());
  const Shape shape = Groups::dense(call.recorder(), x.shape(), resolved).result_shape(options.keepdims);
  if (options.initial || (options.where && name != "prod"))
    call.fail(ErrorKind::unsupported, "is not compiled for complex numbers with these options");
  if (name == "prod") {
    x = merged_last(astype(options.where ? where(*options.where, x, 1) : x, options.dtype.value_or(x.dtype())),
                    resolved);
    Shape one = x.shape();
    one.back() = 1;
    return reshape(cumprod(concat({ones(x, one, x.dtype()), x}, -1), -1)[{ellipsis, Size(-1)}], shape);
  }
  if (name == "ptp") return max(x, axes, options) - min(x, axes, options);
  x = merged_last(x, resolved);
  const std::string_view extreme = name.substr(name.size() - 3);
  const double worst = (extreme == "min" ? 1 : -1) * std::numeric_limits<double>::infinity();
  const TypeTracer leads = real(x) == reduce(extreme, real(x), -1, {.keepdims = true});
  const TypeTracer best = reduce(extreme, where(leads, imag(x), worst), -1, {.keepdims = true});
  const TypeTracer wins = where(any(isnan(x), -1, {.keepdims = true}), isnan(x), leads & (imag(x) == best));
  const TypeTracer position = argmax(wins, -1, {.keepdims = true});
  return reshape(name == extreme ? take_along_axis(x, position) : position, shape);
}

}  // namespace

std::vector<std::string_view> reducer_names() {
  std::vector<std::string_view> names(recipes.size());
  std::ranges::transform(recipes, names.begin(), &Recipe::name);
  return names;
}

}  // namespace detail

TypeTracer reduce(std::string_view name, const Operand& x, const Axes& axes, const ReduceOptions& options) {
  const detail::Call call(name, {x});
  detail::Recorder& recorder = call.recorder();
  detail::Value value = call.read(x);
  if (name.starts_with("nan") && value.kind == Kind::awkward) {
    ReduceOptions plain = options;
    if (options.weight) plain.weight = nan_to_none(*options.weight);
    return reduce(name.substr(3), nan_to_none(x), axes, plain);
  }
  if (name.starts_with("nan"))
    return call.result(detail::skipping_nan(call, name.substr(3), call.array(x), axes, options));
  const auto* recipe = std::ranges::find(detail::recipes, name, &detail::Recipe::name);
  if (recipe == detail::recipes.end()) recorder.fail(ErrorKind::unsupported, "is not a reducer that is compiled");
  const bool takes_weight = value.kind == Kind::awkward && (name == "mean" || name == "var" || name == "std");
  const bool takes_initial = name == "min" || name == "max";
  if ((options.weight && !takes_weight) || (options.initial && !takes_initial))
    recorder.fail(ErrorKind::type, "takes no weight or initial value here");
  const DType dtype = options.dtype.value_or(detail::dtype_of(recorder, value));
  if (options.where && value.kind == Kind::awkward)
    recorder.fail(ErrorKind::type, "takes no mask for an Awkward array");
  if (options.where && recipe->empty != detail::Empty::has_identity && !options.initial)
    recorder.fail(ErrorKind::value, "has no identity, so a mask needs an initial value");
  if (value.kind != Kind::awkward && detail::is_complex(dtype) &&
      (name == "prod" || recipe->empty != detail::Empty::has_identity))
    return call.result(detail::of_complex(call, name, call.array(x), axes, options));
  if (options.weight) {
    detail::dtype_of(recorder, call.read(*options.weight));
    value = detail::value_of(
        detail::map_items({x, *options.weight}, [](const auto& pair) { return zip({pair[0], pair[1]}); }));
  }
  const detail::Reduction reduction(recorder, *recipe, options);
  if (value.kind == Kind::awkward) return call.result(reduction.of_awkward(value, axes));
  const detail::Expr numbers{&recorder, value.columns.node};
  std::optional<detail::NodeId> present;
  if (options.where) present = call.read_dense(broadcast_to(astype(*options.where, DType::bool_), numbers.shape()));
  return call.result(reduction.of_dense(numbers, axes, present));
}

TypeTracer softmax(const Operand& x, int axis, const ReduceOptions& options) {
  const detail::Call call("softmax", {x});
  const TypeTracer powers = exp(call.result(call.read_awkward(x)));
  if (detail::resolve_axis(call.recorder(), axis, powers.ndim()) != powers.ndim() - 1)
    call.recorder().fail(ErrorKind::unsupported, "is defined only for the innermost axis");
  return powers / sum(powers, axis, options);
}

}  // namespace tracefuse
