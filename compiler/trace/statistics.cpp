#include "tracefuse/statistics.h"

#include <algorithm>
#include <limits>

#include "dense.h"
#include "groups.h"
#include "promotion.h"
#include "tracefuse/linalg.h"

namespace tracefuse {

using namespace detail;

namespace {

/// The groups of items as sorted rows, each with an item more, so that even an empty one has something to pick.
class SortedGroups {
 public:
  SortedGroups(const Call& call, const Operand& x, const Axes& axes, const QuantileOptions& options)
      : axes_(resolve_axes(call.recorder(), axes, call.array(x).ndim())),
        shape_(Groups::dense(call.recorder(), call.array(x).shape(), axes_).result_shape(options.keepdims)),
        rows_(sort(merged_last(call.array(x), axes_))),
        count_(count_nonzero(~isnan(rows_), -1, {.keepdims = true})) {
    if (!options.skips_nan) count_ = where(count_ == rows_.shape().back(), count_, 0);
    std::vector<std::pair<Size, Size>> widths(rows_.ndim());
    widths.back().second = 1;
    rows_ = pad(rows_, widths);
  }

  /// Zero for a group whose result is NaN.
  [[nodiscard]] const TypeTracer& count() const { return count_; }
  [[nodiscard]] TypeTracer at(const TypeTracer& positions) const {
    return take_along_axis(rows_, maximum(minimum(astype(positions, DType::int64), count_ - 1), 0));
  }

  /// `values` has each group's results along its last axis, which becomes the `leading` ones.
  [[nodiscard]] TypeTracer arranged(const TypeTracer& values, Shape leading) const {
    leading.insert(leading.end(), shape_.begin(), shape_.end());
    const TypeTracer valid =
        is_inexact(values.dtype()) ? where(count_ > 0, values, std::numeric_limits<double>::quiet_NaN()) : values;
    return reshape(moveaxis(valid, -1, 0), leading);
  }

 private:
  std::vector<std::int64_t> axes_;
  Shape shape_;
  TypeTracer rows_;
  TypeTracer count_;
};

}  // namespace

TypeTracer quantile(const Operand& x, const Operand& q, const Axes& axes, const QuantileOptions& options) {
  const Call call("quantile", {x, q});
  const DType dtype = call.array(x).dtype();
  const QuantileMethod method = options.method;
  const bool interpolates = method == QuantileMethod::linear || method == QuantileMethod::midpoint;
  if (is_complex(dtype) || (dtype == DType::bool_ && interpolates)) call.fail(ErrorKind::type, "needs real numbers");
  const SortedGroups groups(call, x, axes, options);
  const TypeTracer given = call.array(q);
  const TypeTracer levels = reshape(checked(call, (given >= 0) & (given <= 1), "quantiles must be from 0 to 1", given),
                                    {product(given.shape())});
  const TypeTracer position = astype(groups.count() - 1, inexact_or_float64(levels.dtype())) * levels;
  if (!interpolates) {
    const char* rounding = method == QuantileMethod::lower ? "floor" : "ceil";
    return call.result(groups.arranged(
        groups.at(ufunc(method == QuantileMethod::nearest ? "rint" : rounding, {position})), given.shape()));
  }
  if (method == QuantileMethod::linear && !is_inexact(given.dtype()))
    return call.result(groups.arranged(groups.at(position), given.shape()));
  const TypeTracer below = groups.at(floor(position));
  const TypeTracer above = groups.at(floor(position) + 1);
  TypeTracer part = position - floor(position);
  if (method == QuantileMethod::midpoint) part = where(part == 0, part, 0.5);
  const DType result = result_dtype(call, {below, q, 1.0});
  const TypeTracer gap = above - below;
  return call.result(groups.arranged(
      where(part < 0.5, below + gap * astype(part, result), above - gap * astype(1 - part, result)), given.shape()));
}

TypeTracer median(const Operand& x, const Axes& axes, const QuantileOptions& options) {
  const Call call("median", {x});
  const SortedGroups groups(call, x, axes, options);
  const TypeTracer lower = groups.at((groups.count() - 1) >> 1);
  const TypeTracer middle = mean(stack({lower, groups.at(groups.count() >> 1)}), 0);
  return call.result(groups.arranged(where((groups.count() & 1) == 1, astype(lower, middle.dtype()), middle), {}));
}

std::pair<TypeTracer, TypeTracer> average(const Operand& x, const Operand& weights, const Axes& axes, bool keepdims) {
  const Call call("average", {x, weights});
  const TypeTracer array = call.array(x);
  TypeTracer shares = call.array(weights);
  if (shares.ndim() == array.ndim()) {
    shares = conformed(call, shares, array.shape(), "the weights do not fit");
  } else {
    if (!axes.chosen) call.fail(ErrorKind::type, "needs an axis where the weights have another shape");
    if (std::ssize(*axes.chosen) != shares.ndim())
      call.fail(ErrorKind::value, "the weights do not have the shape of the axes");
    Shape own;
    Shape spread(array.ndim(), 1);
    std::vector<int> order;
    for (const std::int64_t axis : resolve_axes(call.recorder(), axes, array.ndim())) {
      const auto is_this = [&](int given) { return resolve_axis(call.recorder(), given, array.ndim()) == axis; };
      order.push_back(static_cast<int>(std::ranges::find_if(*axes.chosen, is_this) - axes.chosen->begin()));
      spread[axis] = own.emplace_back(array.shape()[axis]);
    }
    shares = reshape(conformed(call, transpose(shares, order), own, "the weights do not fit"), spread);
  }
  DType dtype = result_dtype(call, {array, shares});
  if (!is_inexact(array.dtype())) dtype = promote(dtype, DType::float64);
  shares = astype(shares, dtype);
  const TypeTracer total = sum(shares, axes, {.keepdims = keepdims});
  const TypeTracer mean =
      sum(array * shares, axes, {.keepdims = keepdims}) / checked(call, total != 0, "the weights sum to zero", total);
  return {call.result(mean), call.result(broadcast_to(total, mean.shape()))};
}

TypeTracer cov(const Operand& x, double ddof, const std::optional<TypeTracer>& frequencies,
               const std::optional<TypeTracer>& weights) {
  const Call call("cov", {x});
  TypeTracer rows = call.array(x);
  require_ndim(call, rows, 1, 2, "the array");
  rows = astype(rows.ndim() == 1 ? expand_dims(rows, 0) : rows, promote(rows.dtype(), DType::float64));
  const Shape samples{rows.shape()[1]};
  const auto factor = [&](const std::optional<TypeTracer>& given) {
    if (!given) return ones(rows, samples);
    const TypeTracer own = conformed(call, astype(*given, DType::float64), samples, "the weights do not fit");
    return checked(call, ~(own < 0), "the weights cannot be negative", own);
  };
  TypeTracer shares = factor(frequencies);
  if (frequencies) shares = checked(call, shares == rint(shares), "the frequencies must be integers", shares);
  shares = shares * factor(weights);
  const bool is_weighted = frequencies || weights;
  const TypeTracer total = is_weighted ? sum(shares) : astype(size_scalar(call, samples[0]), DType::float64);
  const TypeTracer centred = rows - sum(is_weighted ? rows * shares : rows, 1, {.keepdims = true}) / total;
  const TypeTracer freedom = weights ? total - ddof * sum(shares * factor(weights)) / total : total - ddof;
  const TypeTracer products = matmul(centred, transpose(conjugate(is_weighted ? centred * shares : centred)));
  const TypeTracer result = products * (1 / maximum(freedom, 0));
  // The result's rank depends on this, so either outcome is guarded.
  const TypeTracer is_single = size_scalar(call, rows.shape()[0]) == 1;
  return call.result(has_example_value(is_single) && guarded_value(is_single).as<bool>() ? reshape(result, {})
                                                                                         : result);
}

TypeTracer corrcoef(const Operand& x) {
  const Call call("corrcoef", {x});
  const TypeTracer covariance = cov(x);
  if (covariance.ndim() == 0) return covariance / covariance;
  const TypeTracer deviations = sqrt(real(diagonal(covariance)));
  const TypeTracer scaled = covariance / expand_dims(deviations, 1) / deviations;
  return call.result(is_complex(scaled.dtype()) ? complex(clip(real(scaled), -1, 1), clip(imag(scaled), -1, 1))
                                                : clip(scaled, -1, 1));
}

}  // namespace tracefuse
