#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tracefuse/tracer.h"

namespace tracefuse {

/// Applies the NumPy or scipy.special ufunc of that name, with NumPy's dtypes and NumPy's or Awkward's broadcasting.
[[nodiscard]] TypeTracer ufunc(std::string_view name, const std::vector<Operand>& operands);
[[nodiscard]] std::vector<std::string_view> ufunc_names();

[[nodiscard]] TypeTracer where(const Operand& condition, const Operand& chosen, const Operand& otherwise);
/// The choice of the first condition that holds.
[[nodiscard]] TypeTracer select(const std::vector<Operand>& conditions, const std::vector<Operand>& choices,
                                const Operand& otherwise = 0);
/// Of a dense array, these two are views.
[[nodiscard]] TypeTracer real(const Operand& x);
[[nodiscard]] TypeTracer imag(const Operand& x);
[[nodiscard]] TypeTracer complex(const Operand& re, const Operand& im);
[[nodiscard]] TypeTracer angle(const Operand& z);
[[nodiscard]] TypeTracer astype(const Operand& x, DType dtype);
/// An array of the same structure and on the same device, filled with `value`. By default it has the same dtypes.
[[nodiscard]] TypeTracer full_like(const Operand& x, const Operand& value, std::optional<DType> dtype = std::nullopt);
/// Infinities become the dtype's largest numbers, unless others are given.
[[nodiscard]] TypeTracer nan_to_num(const Operand& x, const Operand& nan = 0.0,
                                    const std::optional<Operand>& posinf = std::nullopt,
                                    const std::optional<Operand>& neginf = std::nullopt);
[[nodiscard]] TypeTracer isclose(const Operand& a, const Operand& b, const Operand& rtol = 1e-5,
                                 const Operand& atol = 1e-8, bool equal_nan = false);
/// As in NumPy, an integer literal that no item of the dtype could pass is ignored.
[[nodiscard]] TypeTracer clip(const Operand& x, const std::optional<Operand>& low, const std::optional<Operand>& high);
/// Halves go to the even neighbour.
[[nodiscard]] TypeTracer round(const Operand& x, int decimals = 0);

#define TRACEFUSE_UNARY(function, name) \
  [[nodiscard]] inline TypeTracer function(const Operand& x) { return ufunc(#name, {x}); }
#define TRACEFUSE_BINARY(function, name) \
  [[nodiscard]] inline TypeTracer function(const Operand& a, const Operand& b) { return ufunc(#name, {a, b}); }

// clang-format off
TRACEFUSE_UNARY(operator-, negative)
TRACEFUSE_UNARY(operator~, invert)
TRACEFUSE_UNARY(operator!, logical_not)
TRACEFUSE_UNARY(abs, absolute)
TRACEFUSE_UNARY(negative, negative)
TRACEFUSE_UNARY(positive, positive)
TRACEFUSE_UNARY(absolute, absolute)
TRACEFUSE_UNARY(fabs, fabs)
TRACEFUSE_UNARY(sign, sign)
TRACEFUSE_UNARY(square, square)
TRACEFUSE_UNARY(reciprocal, reciprocal)
TRACEFUSE_UNARY(invert, invert)
TRACEFUSE_UNARY(logical_not, logical_not)
TRACEFUSE_UNARY(isnan, isnan)
TRACEFUSE_UNARY(isinf, isinf)
TRACEFUSE_UNARY(isfinite, isfinite)
TRACEFUSE_UNARY(signbit, signbit)
TRACEFUSE_UNARY(floor, floor)
TRACEFUSE_UNARY(ceil, ceil)
TRACEFUSE_UNARY(trunc, trunc)
TRACEFUSE_UNARY(rint, rint)
TRACEFUSE_UNARY(sqrt, sqrt)
TRACEFUSE_UNARY(cbrt, cbrt)
TRACEFUSE_UNARY(exp, exp)
TRACEFUSE_UNARY(exp2, exp2)
TRACEFUSE_UNARY(expm1, expm1)
TRACEFUSE_UNARY(log, log)
TRACEFUSE_UNARY(log2, log2)
TRACEFUSE_UNARY(log10, log10)
TRACEFUSE_UNARY(log1p, log1p)
TRACEFUSE_UNARY(sin, sin)
TRACEFUSE_UNARY(cos, cos)
TRACEFUSE_UNARY(tan, tan)
TRACEFUSE_UNARY(arcsin, arcsin)
TRACEFUSE_UNARY(arccos, arccos)
TRACEFUSE_UNARY(arctan, arctan)
TRACEFUSE_UNARY(sinh, sinh)
TRACEFUSE_UNARY(cosh, cosh)
TRACEFUSE_UNARY(tanh, tanh)
TRACEFUSE_UNARY(arcsinh, arcsinh)
TRACEFUSE_UNARY(arccosh, arccosh)
TRACEFUSE_UNARY(arctanh, arctanh)
TRACEFUSE_UNARY(deg2rad, deg2rad)
TRACEFUSE_UNARY(rad2deg, rad2deg)
TRACEFUSE_UNARY(conjugate, conjugate)
TRACEFUSE_UNARY(erf, erf)
TRACEFUSE_UNARY(erfc, erfc)
TRACEFUSE_UNARY(expit, expit)
TRACEFUSE_UNARY(gammaln, gammaln)

TRACEFUSE_BINARY(operator+, add)
TRACEFUSE_BINARY(operator-, subtract)
TRACEFUSE_BINARY(operator*, multiply)
TRACEFUSE_BINARY(operator/, divide)
TRACEFUSE_BINARY(operator%, remainder)
TRACEFUSE_BINARY(operator&, bitwise_and)
TRACEFUSE_BINARY(operator|, bitwise_or)
TRACEFUSE_BINARY(operator^, bitwise_xor)
TRACEFUSE_BINARY(operator<<, left_shift)
TRACEFUSE_BINARY(operator>>, right_shift)
TRACEFUSE_BINARY(operator==, equal)
TRACEFUSE_BINARY(operator!=, not_equal)
TRACEFUSE_BINARY(operator<, less)
TRACEFUSE_BINARY(operator<=, less_equal)
TRACEFUSE_BINARY(operator>, greater)
TRACEFUSE_BINARY(operator>=, greater_equal)
TRACEFUSE_BINARY(floor_divide, floor_divide)
TRACEFUSE_BINARY(fmod, fmod)
TRACEFUSE_BINARY(power, power)
TRACEFUSE_BINARY(float_power, float_power)
TRACEFUSE_BINARY(minimum, minimum)
TRACEFUSE_BINARY(maximum, maximum)
TRACEFUSE_BINARY(fmin, fmin)
TRACEFUSE_BINARY(fmax, fmax)
TRACEFUSE_BINARY(copysign, copysign)
TRACEFUSE_BINARY(arctan2, arctan2)
TRACEFUSE_BINARY(hypot, hypot)
TRACEFUSE_BINARY(logaddexp, logaddexp)
TRACEFUSE_BINARY(logaddexp2, logaddexp2)
TRACEFUSE_BINARY(nextafter, nextafter)
TRACEFUSE_BINARY(heaviside, heaviside)
TRACEFUSE_BINARY(logical_and, logical_and)
TRACEFUSE_BINARY(logical_or, logical_or)
TRACEFUSE_BINARY(logical_xor, logical_xor)
// clang-format on

#undef TRACEFUSE_UNARY
#undef TRACEFUSE_BINARY

}  // namespace tracefuse
