#include "tracefuse/reducers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "expr.h"
#include "lists.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

/// The groups of items that become one result each: along dense axes, or in lists. Reducers are written once on this.
class Groups {
 public:
  /// Along `axes` of an array of `shape`.
  Groups(Recorder& recorder, Shape shape, std::vector<std::int64_t> axes, std::optional<NodeId> present = std::nullopt)
      : recorder_(recorder), shape_(std::move(shape)), axes_(std::move(axes)), present_(present) {}
  /// In the lists of `axis`.
  Groups(Recorder& recorder, NodeId axis, std::optional<NodeId> present)
      : recorder_(recorder), lists_(axis), present_(present) {}

  [[nodiscard]] Expr fold(Reducer reducer, Expr x) const {
    if (finds_position(reducer) && lists_) {
      return reduce(reducer,
                    {x.id, *lists_, present_ ? *present_ : recorder_.fill(Scalar(true), recorder_.shape(x.id))});
    }
    if (present_) x = Expr{&recorder_, *present_}.select(x, x.like(identity(combiner(reducer), x.dtype())));
    return lists_ ? reduce(reducer, {x.id, *lists_}) : reduce(reducer, {x.id});
  }

  [[nodiscard]] Expr count() const {
    if (present_)
      return fold(Reducer::sum, Expr{&recorder_, recorder_.fill(Scalar(std::int64_t{1}), recorder_.shape(*present_))});
    if (lists_) return {&recorder_, recorder_.add(Op::counts, {*lists_})};
    return {&recorder_, recorder_.view(Op::broadcast, recorder_.number(group_size()), result_shape(false))};
  }

  /// Each group's value, for each of its items.
  [[nodiscard]] Expr spread(Expr x) const {
    if (lists_) return {&recorder_, recorder_.add(Op::gather, {x.id, recorder_.add(Op::parents, {*lists_})})};
    return {&recorder_, recorder_.view(Op::broadcast, recorder_.view(Op::reshape, x.id, result_shape(true)), shape_)};
  }

  [[nodiscard]] Size group_size() const {
    Size size = 1;
    for (const std::int64_t axis : axes_) size = size * shape_[axis];
    return size;
  }

  [[nodiscard]] Shape result_shape(bool keepdims) const {
    Shape shape;
    for (std::int64_t axis = 0; axis < std::ssize(shape_); ++axis) {
      if (std::ranges::count(axes_, axis) == 0) shape.push_back(shape_[axis]);
      else if (keepdims) shape.emplace_back(1);
    }
    return shape;
  }

 private:
  [[nodiscard]] Expr reduce(Reducer reducer, std::vector<NodeId> operands) const {
    return {&recorder_, recorder_.add({.op = lists_ ? Op::reduce_lists : Op::reduce,
                                       .operands = std::move(operands),
                                       .integers = axes_,
                                       .reducer = reducer})};
  }

  Recorder& recorder_;
  Shape shape_;
  std::vector<std::int64_t> axes_;
  std::optional<NodeId> lists_;
  std::optional<NodeId> present_;
};

struct Request {
  const Groups& groups;
  Expr x;
  const ReduceOptions& options;
  bool is_awkward;
  /// Awkward's min and max skip NaN within lists, but not over a whole array.
  bool skips_nan;
};

template <Reducer Which>
Expr accumulate(const Request& request) {
  const DType own = request.x.dtype();
  const DType dtype = request.options.dtype.value_or(is_float(own) ? own : integer_dtype(!is_unsigned(own), 8));
  if (dtype != DType::bool_) return request.groups.fold(Which, request.x.to(dtype));
  return request.groups.fold(Which == Reducer::sum ? Reducer::max : Reducer::min, request.x.to(dtype));
}

template <Reducer Which, Reducer SkippingNan = Which>
Expr extreme(const Request& request) {
  return request.groups.fold(request.skips_nan && is_float(request.x.dtype()) ? SkippingNan : Which, request.x);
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
  const DType dtype = request.options.dtype.value_or(is_float(own) && !request.is_awkward ? own : DType::float64);
  if (!is_float(dtype)) request.x.recorder->fail(ErrorKind::unsupported, "is compiled only with a float as dtype");
  return request.x.to(dtype);
}

// A count may not be exact in float32.
Expr divided(Expr total, Expr count) { return (total.to(DType::float64) / count.to(DType::float64)).to(total.dtype()); }

Expr mean(const Request& request) {
  return divided(request.groups.fold(Reducer::sum, as_real(request)), request.groups.count());
}

// Two passes, so that nothing cancels.
Expr variance(const Request& request) {
  const Expr deviation = as_real(request) - request.groups.spread(mean(request));
  const Expr squares = request.groups.fold(Reducer::sum, deviation * deviation);
  const Expr count = request.groups.count().to(DType::float64);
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

  [[nodiscard]] Value of_dense(NodeId x, const Axes& axes) const {
    const Shape shape = recorder_.shape(x);
    const Groups groups(recorder_, shape, resolve(axes, static_cast<int>(shape.size())));
    NodeId result = recipe_.compose({groups, {&recorder_, x}, options_, false, false}).id;
    if (recipe_.empty != Empty::has_identity) {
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
    if (axis < depth) return of_outer_axis(x, axis);
    return {Kind::awkward,
            map_lists(recorder_, x.columns, axis,
                      [&](const Columns& list) {
                        const Columns result = in_lists(list.node, list.content());
                        return options_.keepdims
                                   ? Columns::list(recorder_.regular(recorder_.type(list.node).rows(), 1), result)
                                   : result;
                      }),
            x.length};
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> resolve(const Axes& axes, int ndim) const {
    std::vector<std::int64_t> resolved(axes.chosen ? axes.chosen->size() : ndim);
    std::iota(resolved.begin(), resolved.end(), 0);
    if (axes.chosen)
      std::ranges::transform(*axes.chosen, resolved.begin(),
                             [&](int axis) { return resolve_axis(recorder_, axis, ndim); });
    std::ranges::sort(resolved);
    if (std::ranges::adjacent_find(resolved) != resolved.end()) recorder_.fail(ErrorKind::value, "an axis is repeated");
    return resolved;
  }

  static std::optional<NodeId> present_in(const Columns& items) {
    return items.is(Form::option) ? std::optional(items.node) : std::nullopt;
  }

  [[nodiscard]] Columns with_awkward_rules(const Groups& groups, const Columns& items, bool skips_nan) const {
    const Expr result = recipe_.compose({groups, {&recorder_, items.without_option().node}, options_, true, skips_nan});
    if (!options_.mask_identity.value_or(recipe_.empty != Empty::has_identity)) return Columns::leaf(result.id);
    const Expr present = recipe_.empty == Empty::has_no_position ? result >= 0 : groups.count() > 0;
    return Columns::option(recorder_, present.id, Columns::leaf(result.id));
  }

  [[nodiscard]] Columns in_lists(NodeId axis, const Columns& items) const {
    return with_awkward_rules(Groups(recorder_, axis, present_in(items)), items, true);
  }

  [[nodiscard]] Columns reshaped(Columns columns, const Shape& shape) const {
    columns.node = recorder_.view(Op::reshape, columns.node, shape);
    for (Columns& content : columns.contents) content = reshaped(content, shape);
    return columns;
  }

  [[nodiscard]] Value of_everything(const Value& x) const {
    const Value flat = flattened(recorder_, x, true);
    const Size& length = flat.length.value();
    Columns result =
        recipe_.empty == Empty::has_no_position
            ? in_lists(recorder_.regular(1, length), flat.columns)
            : with_awkward_rules(Groups(recorder_, {length}, {0}, present_in(flat.columns)), flat.columns, false);
    if (!options_.keepdims) return {result.is(Form::option) ? Kind::awkward : Kind::numpy, reshaped(result, {})};
    result = reshaped(result, {1});
    for (int depth = 0; depth < x.columns.depth(); ++depth) result = Columns::list(recorder_.regular(1, 1), result);
    return Value::awkward(result, 1);
  }

  // Moves the axis innermost, which only regular lists allow.
  [[nodiscard]] Value of_outer_axis(const Value& x, int axis) const {
    const auto dense = to_dense(recorder_, x);
    if (!dense) {
      recorder_.fail(ErrorKind::unsupported,
                     fmt::format("across the lists of {} (axis={}) is not compiled; use the innermost "
                                 "axis, or None",
                                 type_of(recorder_, x).str(), axis));
    }
    const Shape shape = recorder_.shape(*dense);
    std::vector<std::int64_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
    const NodeId moved = recorder_.add({.op = Op::transpose, .operands = {*dense}, .integers = order});
    const Shape kept = Groups(recorder_, shape, {axis}).result_shape(options_.keepdims);
    Columns result = in_lists(recorder_.regular(product(kept), shape[axis]),
                              Columns::leaf(recorder_.view(Op::reshape, moved, {product(shape)})));
    return regular_lists(recorder_, std::move(result), kept);
  }

  Recorder& recorder_;
  const Recipe& recipe_;
  const ReduceOptions& options_;
};

}  // namespace
}  // namespace detail

TypeTracer reduce(std::string_view name, const Operand& x, const Axes& axes, const ReduceOptions& options) {
  const detail::Call call(name, {x});
  detail::Recorder& recorder = call.recorder();
  const auto* recipe = std::ranges::find(detail::recipes, name, &detail::Recipe::name);
  if (recipe == detail::recipes.end()) recorder.fail(ErrorKind::unsupported, "is not a reducer that is compiled");
  const detail::Value value = call.read(x);
  detail::dtype_of(recorder, value);
  const detail::Reduction reduction(recorder, *recipe, options);
  return call.result(value.kind == Kind::awkward ? reduction.of_awkward(value, axes)
                                                 : reduction.of_dense(value.columns.node, axes));
}

}  // namespace tracefuse
