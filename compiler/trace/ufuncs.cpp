#include "ufuncs.h"

#include <array>
#include <limits>
#include <numbers>

#include "complex_parts.h"

namespace tracefuse::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Op Primitive>
Expr unary(Expr x, Expr /*same*/) {
  return x.apply(Primitive);
}

template <Op Primitive>
Expr binary(Expr a, Expr b) {
  return a.apply(Primitive, b);
}

// `Primitive` where the dtype has it, `Otherwise` elsewhere.
template <Op Primitive, Op Otherwise>
Expr either(Expr a, Expr b) {
  return a.apply(accepts(Primitive, a.dtype()) ? Primitive : Otherwise, b);
}

// The identity where the dtype lacks `Primitive`: the floor of an integer, say.
template <Op Primitive>
Expr if_defined(Expr x, Expr /*same*/) {
  return x.apply(accepts(Primitive, x.dtype()) ? Primitive : Op::copy);
}

// No dtype holds both int64 and uint64; a negative number is below every unsigned one.
template <Op Primitive, bool Swapped = false>
Expr comparison(Expr a, Expr b) {
  if (Swapped) std::swap(a, b);
  if (a.dtype() == b.dtype()) return a.apply(Primitive, b);
  const Expr unsigned_result = a.to(DType::uint64).apply(Primitive, b.to(DType::uint64));
  const Expr negative = (is_signed(a.dtype()) ? a : b) < 0;
  const bool if_negative = Primitive == Op::not_equal || (Primitive != Op::equal && is_signed(a.dtype()));
  return if_negative ? negative | unsigned_result : ~negative & unsigned_result;
}

Expr rounds_toward_zero_wrongly(Expr rest, Expr b) { return (rest != 0) & ((rest < 0) != (b < 0)); }

Expr remainder(Expr a, Expr b) {
  const Expr rest = a.apply(Op::fmod, b);
  if (is_unsigned(a.dtype())) return rest;
  const Expr adjusted = rounds_toward_zero_wrongly(rest, b).select(rest + b, rest);
  return is_float(a.dtype()) ? (rest == 0).select(a.like(0).apply(Op::copysign, b), adjusted) : adjusted;
}

// For floats, Python's algorithm: the quotient that agrees with the remainder, snapped to an integer.
Expr floor_divide(Expr a, Expr b) {
  if (is_unsigned(a.dtype())) return a / b;
  const Expr rest = a.apply(Op::fmod, b);
  const Expr borrow = rounds_toward_zero_wrongly(rest, b).to(a.dtype());
  if (!is_float(a.dtype())) return a / b - borrow;
  const Expr quotient = (a - rest) / b - borrow;
  const Expr floor = quotient.apply(Op::floor);
  const Expr snapped = (quotient - floor > 0.5).select(floor + 1, floor);
  return (b == 0).select(a / b, (quotient == 0).select(a.like(0).apply(Op::copysign, a / b), snapped));
}

Expr is_inf(Expr x, Expr /*same*/) {
  if (is_complex(x.dtype())) return is_inf(Complex::of(x).re, x) | is_inf(Complex::of(x).im, x);
  return is_float(x.dtype()) ? x.apply(Op::absolute) == infinity : is_nan(x);
}

Expr is_finite(Expr x, Expr /*same*/) {
  if (is_complex(x.dtype())) return is_finite(Complex::of(x).re, x) & is_finite(Complex::of(x).im, x);
  return is_float(x.dtype()) ? x.apply(Op::absolute) < infinity : ~is_nan(x);
}

Expr conjugate(Expr x, Expr /*same*/) {
  return is_complex(x.dtype()) ? Complex{Complex::of(x).re, -Complex::of(x).im}.joined() : x.apply(Op::copy);
}

// The direction. With one infinite part it is that part's, and with two there is none.
Expr complex_sign(Complex z) {
  const Expr length = magnitude(z);
  const auto scaled = [&](Expr own, Expr other) {
    const Expr unit = is_inf(own, own).select(own.like(1).apply(Op::copysign, own), own.like(0));
    const Expr is_axial = is_inf(own, own) != is_inf(other, other);
    return (length == 0).select(length, is_axial.select(unit, own / length));
  };
  return Complex{scaled(z.re, z.im), scaled(z.im, z.re)}.joined();
}

Expr sign(Expr x, Expr /*same*/) {
  if (is_complex(x.dtype())) return complex_sign(Complex::of(x));
  const Expr known = (x > 0).to(x.dtype()) - (x < 0).to(x.dtype());
  return is_float(x.dtype()) ? (x != x).select(x, known) : known;
}

// NumPy divides integers as floats.
Expr reciprocal(Expr x, Expr /*same*/) {
  const Expr real = is_inexact(x.dtype()) ? x : x.to(DType::float64);
  return (real.like(1) / real).to(x.dtype());
}

template <Op Power>
Expr logaddexp(Expr a, Expr b) {
  // The last addition cancels where the result is near zero.
  if (a.dtype() == DType::float32) return logaddexp<Power>(a.to(DType::float64), b.to(DType::float64)).to(a.dtype());
  const double scale = Power == Op::exp ? 1 : std::numbers::log2e;
  const Expr excess = (-(a - b).apply(Op::absolute)).apply(Power).apply(Op::log1p) * scale;
  return (a == b).select(a + (Power == Op::exp ? std::numbers::ln2 : 1), a.apply(Op::maximum, b) + excess);
}

// A float16 that is moved by a little more than half its last place rounds to its neighbour.
Expr nextafter(Expr from, Expr toward) {
  if (from.dtype() != DType::float16) return from.apply(Op::nextafter, toward);
  const Expr x = from.to(DType::float32)
                     .apply(Op::minimum, from.to(DType::float32).like(0x1p16))
                     .apply(Op::maximum, from.to(DType::float32).like(-0x1p16));
  const Expr step = (x.apply(Op::absolute) * (0.6 * 0x1p-10)).apply(Op::maximum, x.like(0x1p-24));
  const Expr moved = (x + step.apply(Op::copysign, toward.to(DType::float32) - x)).to(DType::float16);
  const Expr signed_zero = (moved == 0).select(moved.apply(Op::copysign, from), moved);
  return is_nan(toward).select(toward, (from == toward).select(from, signed_zero));
}

Expr expit(Expr x, Expr /*same*/) { return x.like(1) / ((-x).apply(Op::exp) + 1); }

// glibc's float32 function is off by up to 7 ULP for negative numbers.
Expr gammaln(Expr x, Expr /*same*/) {
  return is_inf(x, x).select(x, x.to(DType::float64).apply(Op::lgamma).to(x.dtype()));
}

Expr heaviside(Expr x, Expr at_zero) { return (x != x).select(x, (x == 0).select(at_zero, (x > 0).to(x.dtype()))); }

Expr signbit(Expr x, Expr /*same*/) { return x.like(1).apply(Op::copysign, x) < 0; }
Expr deg2rad(Expr x, Expr /*same*/) { return x * (x.like(std::numbers::pi) / 180); }
Expr rad2deg(Expr x, Expr /*same*/) { return x * (x.like(180) / std::numbers::pi); }

using enum Casting;

constexpr auto table = std::to_array<Ufunc>({
    {"add", 2, common, either<Op::add, Op::bitwise_or>},
    {"subtract", 2, no_bool, binary<Op::subtract>},
    {"multiply", 2, common, either<Op::multiply, Op::bitwise_and>},
    {"divide", 2, true_divide, binary<Op::divide>},
    {"floor_divide", 2, numeric, floor_divide},
    {"remainder", 2, numeric, remainder},
    {"fmod", 2, numeric, binary<Op::fmod>},
    {"power", 2, numeric, binary<Op::power>},
    {"float_power", 2, float64, binary<Op::power>},
    {"negative", 1, no_bool, unary<Op::negative>},
    {"positive", 1, no_bool, unary<Op::copy>},
    {"conjugate", 1, numeric, conjugate},
    {"absolute", 1, common, if_defined<Op::absolute>},
    {"fabs", 1, real, unary<Op::absolute>},
    {"sign", 1, no_bool, sign},
    {"square", 1, numeric, binary<Op::multiply>},
    {"reciprocal", 1, numeric, reciprocal},
    {"minimum", 2, common, binary<Op::minimum>},
    {"maximum", 2, common, binary<Op::maximum>},
    {"fmin", 2, common, either<Op::fmin, Op::minimum>},
    {"fmax", 2, common, either<Op::fmax, Op::maximum>},
    {"bitwise_and", 2, bits, binary<Op::bitwise_and>},
    {"bitwise_or", 2, bits, binary<Op::bitwise_or>},
    {"bitwise_xor", 2, bits, binary<Op::bitwise_xor>},
    {"invert", 1, bits, unary<Op::invert>},
    {"left_shift", 2, shift, binary<Op::left_shift>},
    {"right_shift", 2, shift, binary<Op::right_shift>},
    {"logical_and", 2, logical, binary<Op::bitwise_and>},
    {"logical_or", 2, logical, binary<Op::bitwise_or>},
    {"logical_xor", 2, logical, binary<Op::bitwise_xor>},
    {"logical_not", 1, logical, unary<Op::invert>},
    {"equal", 2, compare, comparison<Op::equal>},
    {"not_equal", 2, compare, comparison<Op::not_equal>},
    {"less", 2, compare, comparison<Op::less>},
    {"less_equal", 2, compare, comparison<Op::less_equal>},
    {"greater", 2, compare, comparison<Op::less, true>},
    {"greater_equal", 2, compare, comparison<Op::less_equal, true>},
    {"isnan", 1, common, binary<Op::not_equal>},
    {"isinf", 1, common, is_inf},
    {"isfinite", 1, common, is_finite},
    {"signbit", 1, real, signbit},
    {"floor", 1, common, if_defined<Op::floor>},
    {"ceil", 1, common, if_defined<Op::ceil>},
    {"trunc", 1, common, if_defined<Op::trunc>},
    {"rint", 1, floating, unary<Op::rint>},
    {"copysign", 2, floating, binary<Op::copysign>},
    {"heaviside", 2, real, heaviside},
    {"sqrt", 1, floating, unary<Op::sqrt>},
    {"cbrt", 1, floating, unary<Op::cbrt>},
    {"exp", 1, floating, unary<Op::exp>},
    {"exp2", 1, floating, unary<Op::exp2>},
    {"expm1", 1, floating, unary<Op::expm1>},
    {"log", 1, floating, unary<Op::log>},
    {"log2", 1, floating, unary<Op::log2>},
    {"log10", 1, floating, unary<Op::log10>},
    {"log1p", 1, floating, unary<Op::log1p>},
    {"logaddexp", 2, real, logaddexp<Op::exp>},
    {"logaddexp2", 2, real, logaddexp<Op::exp2>},
    {"nextafter", 2, real, nextafter},
    {"erf", 1, special, unary<Op::erf>},
    {"erfc", 1, special, unary<Op::erfc>},
    {"expit", 1, special, expit},
    {"gammaln", 1, special, gammaln},
    {"sin", 1, floating, unary<Op::sin>},
    {"cos", 1, floating, unary<Op::cos>},
    {"tan", 1, floating, unary<Op::tan>},
    {"arcsin", 1, floating, unary<Op::asin>},
    {"arccos", 1, floating, unary<Op::acos>},
    {"arctan", 1, floating, unary<Op::atan>},
    {"arctan2", 2, floating, binary<Op::atan2>},
    {"hypot", 2, floating, binary<Op::hypot>},
    {"sinh", 1, floating, unary<Op::sinh>},
    {"cosh", 1, floating, unary<Op::cosh>},
    {"tanh", 1, floating, unary<Op::tanh>},
    {"arcsinh", 1, floating, unary<Op::asinh>},
    {"arccosh", 1, floating, unary<Op::acosh>},
    {"arctanh", 1, floating, unary<Op::atanh>},
    {"deg2rad", 1, real, deg2rad},
    {"radians", 1, real, deg2rad},
    {"rad2deg", 1, real, rad2deg},
    {"degrees", 1, real, rad2deg},
});

}  // namespace

std::span<const Ufunc> ufuncs() { return table; }

}  // namespace tracefuse::detail
