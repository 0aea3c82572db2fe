#include "tracefuse/calculus.h"

#include <utility>

#include "dense.h"
#include "promotion.h"
#include "tracefuse/histogram.h"
#include "tracefuse/linalg.h"

namespace tracefuse {

using namespace detail;

namespace {

/// All but the first position along an axis, and all but the last.
std::pair<TypeTracer, TypeTracer> neighbours(const TypeTracer& x, int axis) {
  const Size count = Size::max(x.shape()[axis] - 1, 0);
  return {slab(x, axis, 1, count), slab(x, axis, 0, count)};
}

/// Second-order differences of `count` runs of three items from `first` on, at the first, middle or last of each.
class ThreePoints {
 public:
  ThreePoints(TypeTracer values, int axis, TypeTracer spacing)
      : values_(std::move(values)), axis_(axis), spacing_(std::move(spacing)) {}

  [[nodiscard]] TypeTracer slope(const Size& first, const Size& count, int at) const {
    const auto item = [&](int which) { return slab(values_, axis_, first + which, count); };
    if (spacing_.ndim() == 0) {
      if (at == 1) return (item(2) - item(0)) / times(2);
      const auto weight = [&](double factor) { return like_spacing((at == 0 ? factor : -factor) / spacing_); };
      return weight(at == 0 ? -1.5 : -0.5) * item(0) + weight(2) * item(1) + weight(at == 0 ? -0.5 : -1.5) * item(2);
    }
    const TypeTracer a = slab(spacing_, axis_, first, count);
    const TypeTracer b = slab(spacing_, axis_, first + 1, count);
    if (at == 0)
      return -(2 * a + b) / (a * (a + b)) * item(0) + (a + b) / (a * b) * item(1) - a / (b * (a + b)) * item(2);
    if (at == 1) {
      // Even coordinates count as one spacing, so that a NaN in the middle has no effect.
      return where(all(spacing_ == slab(spacing_, axis_, 0, 1)), (item(2) - item(0)) / (2 * a),
                   -b / (a * (a + b)) * item(0) + (b - a) / (a * b) * item(1) + a / (b * (a + b)) * item(2));
    }
    return b / (a * (a + b)) * item(0) - (a + b) / (a * b) * item(1) + (2 * b + a) / (b * (a + b)) * item(2);
  }

  [[nodiscard]] TypeTracer first_order(const Size& first) const {
    const TypeTracer rise = slab(values_, axis_, first + 1, 1) - slab(values_, axis_, first, 1);
    return rise / (spacing_.ndim() == 0 ? spacing_ : slab(spacing_, axis_, first, 1));
  }

 private:
  [[nodiscard]] TypeTracer like_spacing(const TypeTracer& number) const {
    return spacing_.kind() == Kind::python ? as_python_scalar(number) : number;
  }
  [[nodiscard]] TypeTracer times(double factor) const { return like_spacing(spacing_ * factor); }

  TypeTracer values_;
  int axis_;
  TypeTracer spacing_;
};

TypeTracer vector_of(const Call& call, const Operand& x) {
  require_ndim(call, call.array(x), 0, 1, "an operand");
  return long_enough(call, with_axis(call, x, std::nullopt).first, 0, 1, "an operand is empty");
}

/// Where `same` cannot centre exactly, `leans_right` says which way it goes.
TypeTracer convolution(const Call& call, TypeTracer signal, TypeTracer filter, Overlap mode, bool leans_right) {
  // The longer one is walked, and the shorter one summed over.
  const TypeTracer is_swapped = size_scalar(call, signal.shape()[0]) < filter.shape()[0];
  const bool can_tell = has_example_value(is_swapped);
  if (can_tell && guarded_value(is_swapped).as<bool>()) std::swap(signal, filter);
  const Size length = signal.shape()[0];
  const Size width = filter.shape()[0];
  const Size longer = can_tell ? length : Size::max(length, width);
  const Size shorter = can_tell ? width : Size::min(length, width);
  Size first = 0;
  Size count = length + width - 1;
  if (mode == Overlap::valid) std::tie(first, count) = std::pair(shorter - 1, longer - shorter + 1);
  if (mode == Overlap::same) {
    if (leans_right && !can_tell)
      call.fail(ErrorKind::unsupported, "with mode 'same' needs to know which operand is longer");
    const bool is_late = leans_right && guarded_value(is_swapped).as<bool>();
    std::tie(first, count) = std::pair(Size::floor_divide(is_late ? shorter : shorter - 1, 2), longer);
  }
  const Size before = width - 1 - first;
  const Size after = count + width - 1 - before - length;
  const TypeTracer windows = sliding_window_view(pad(signal, {{before, after}}), width);
  const TypeTracer weights = flip(filter, 0);
  if (before + after == 0 || !is_inexact(weights.dtype())) return call.result(matmul(windows, weights));
  // A weight that is not finite must not meet the padding.
  const TypeTracer position = positions_along(windows, 0) + positions_along(windows, 1) - before;
  const TypeTracer is_inside = astype(position, DType::uint64) < astype(size_scalar(call, length), DType::uint64);
  return call.result(sum(where(is_inside, windows * weights, 0), 1));
}

}  // namespace

TypeTracer diff(const Operand& x, int n, int axis) {
  const Call call("diff", {x});
  if (n < 0) call.fail(ErrorKind::value, "the order cannot be negative");
  TypeTracer array = call.view(x, std::vector<Node>());
  if (n > 0) require_ndim(call, array, 1, array.ndim(), "the array");
  for (; n > 0; --n) {
    const auto [later, earlier] = neighbours(array, resolve_axis(call.recorder(), axis, array.ndim()));
    array = array.dtype() == DType::bool_ ? later != earlier : later - earlier;
  }
  return array;
}

TypeTracer gradient(const Operand& x, int axis, const Operand& spacing, int edge_order) {
  const Call call("gradient", {x, spacing});
  TypeTracer values = call.array(x);
  if (is_integer(values.dtype())) values = astype(values, DType::float64);
  axis = resolve_axis(call.recorder(), axis, values.ndim());
  const Size length = values.shape()[axis];
  if (edge_order != 1 && edge_order != 2) call.fail(ErrorKind::value, "the order at the edges is 1 or 2");
  values = long_enough(call, values, axis, edge_order + 1, "the axis is too short for a gradient of this order");
  TypeTracer distances = call.result(call.read(spacing));
  if (distances.ndim() > 0) {
    distances = conformed(call, astype(distances, inexact_or_float64(distances.dtype())), {length},
                          "the coordinates do not fit");
    distances = along(diff(distances), axis, values.ndim());
  }
  const ThreePoints points(values, axis, distances);
  const TypeTracer slopes = zeros(values, values.shape(), values.dtype());
  assign(slab(slopes, axis, 1, length - 2), points.slope(0, length - 2, 1));
  assign(slab(slopes, axis, 0, 1), edge_order == 1 ? points.first_order(0) : points.slope(0, 1, 0));
  assign(slab(slopes, axis, length - 1, 1),
         edge_order == 1 ? points.first_order(length - 2) : points.slope(length - 3, 1, 2));
  return call.result(slopes);
}

TypeTracer trapezoid(const Operand& y, const Operand& spacing, int axis) {
  const Call call("trapezoid", {y, spacing});
  const TypeTracer values = call.array(y);
  const int own = resolve_axis(call.recorder(), axis, values.ndim());
  TypeTracer widths = call.result(call.read(spacing));
  if (widths.ndim() > 0) widths = widths.ndim() == 1 ? along(diff(widths), own, values.ndim()) : diff(widths, 1, axis);
  const auto [later, earlier] = neighbours(values, own);
  return sum(widths * (later + earlier) / 2.0, axis);
}

TypeTracer interp(const Operand& x, const Operand& known_x, const Operand& known_y, const std::optional<Operand>& left,
                  const std::optional<Operand>& right) {
  const Call call("interp", {x, known_x, known_y, left.value_or(0), right.value_or(0)});
  if (is_complex(result_dtype(call, {x, known_x}))) call.fail(ErrorKind::type, "needs real coordinates");
  require_ndim(call, call.array(known_x), 1, 1, "the array of known points");
  const TypeTracer wanted = astype(call.array(x), DType::float64);
  const TypeTracer xs = astype(vector_of(call, known_x), DType::float64);
  const DType dtype = promote(call.array(known_y).dtype(), DType::float64);
  const TypeTracer ys =
      conformed(call, astype(call.array(known_y), dtype), xs.shape(), "the known points and values differ in number");
  const auto or_end = [&](const std::optional<Operand>& given, int end) {
    return astype(given ? call.array(*given) : ys[Size(end)], dtype);
  };
  if (is_complex(dtype)) {
    const auto part = [&](auto of) { return interp(wanted, xs, of(ys), of(or_end(left, 0)), of(or_end(right, -1))); };
    return call.result(complex(part(real), part(imag)));
  }
  const Size last = xs.shape()[0] - 1;
  const TypeTracer low = maximum(searchsorted(xs, wanted, true) - 1, 0);
  const TypeTracer high = minimum(low + 1, last);
  const TypeTracer slope = (ys[high] - ys[low]) / (xs[high] - xs[low]);
  // Beside an infinity, one end or the other still gives a number.
  TypeTracer value = slope * (wanted - xs[low]) + ys[low];
  value = where(isnan(value), slope * (wanted - xs[high]) + ys[high], value);
  value = where((wanted == xs[low]) | (isnan(value) & (ys[low] == ys[high])), ys[low], value);
  value = where(wanted < xs[Size(0)], or_end(left, 0), where(wanted > xs[Size(-1)], or_end(right, -1), value));
  return call.result(where(isnan(wanted) & (size_scalar(call, last) > 0), wanted, value));
}

TypeTracer polyval(const Operand& coefficients, const Operand& x) {
  const Call call("polyval", {coefficients, x});
  const TypeTracer all = call.array(coefficients);
  const TypeTracer at = call.array(x);
  if (all.ndim() == 0) call.fail(ErrorKind::type, "needs an array of coefficients");
  TypeTracer value = full_like(at, 0);
  for (std::int64_t i = 0, count = known_size(call, all.shape()[0]); i < count; ++i) value = value * at + all[Size(i)];
  return value;
}

TypeTracer convolve(const Operand& a, const Operand& v, Overlap mode) {
  const Call call("convolve", {a, v});
  const DType dtype = result_dtype(call, {call.array(a), call.array(v)});
  return convolution(call, astype(vector_of(call, a), dtype), astype(vector_of(call, v), dtype), mode, false);
}

TypeTracer correlate(const Operand& a, const Operand& v, Overlap mode) {
  const Call call("correlate", {a, v});
  const DType dtype = result_dtype(call, {call.array(a), call.array(v)});
  const TypeTracer reversed = flip(astype(vector_of(call, v), dtype), 0);
  return convolution(call, astype(vector_of(call, a), dtype), is_complex(dtype) ? conjugate(reversed) : reversed, mode,
                     true);
}

}  // namespace tracefuse
