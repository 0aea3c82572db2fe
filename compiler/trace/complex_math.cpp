// Complex functions as formulas in real ones. The inverse functions and tanh follow Kahan, "Branch Cuts for Complex
// Elementary Functions" (1987).

#include <limits>
#include <numbers>

#include "complex_parts.h"

namespace tracefuse::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double half_pi = std::numbers::pi / 2;

Expr abs(Expr x) { return x.apply(Op::absolute); }
Expr is_inf(Expr x) { return abs(x) == infinity; }
Expr is_finite(Expr x) { return abs(x) < infinity; }
Expr has_inf(Complex z) { return is_inf(z.re) | is_inf(z.im); }
Expr with_sign(Expr x, Expr of) { return x.apply(Op::copysign, of); }
Expr fma(Expr a, Expr b, Expr c) { return {a.recorder, a.recorder->add(Op::fma, {a.id, b.id, c.id})}; }
Expr larger_part(Complex z) { return abs(z.re).apply(Op::maximum, abs(z.im)); }
Expr smaller_part(Complex z) { return abs(z.re).apply(Op::minimum, abs(z.im)); }
/// Beyond this, a square may overflow.
double huge(Expr x) { return x.dtype() == DType::float32 ? 0x1p60 : 0x1p500; }

Complex select(Expr condition, Complex a, Complex b) {
  return {condition.select(a.re, b.re), condition.select(a.im, b.im)};
}
Complex scaled(Complex z, double factor) { return {z.re * factor, z.im * factor}; }
Complex swapped(Complex z) { return {z.im, z.re}; }

Expr ratio_of_parts(Complex z) { return (larger_part(z) == 0).select(z.re.like(0), smaller_part(z) / larger_part(z)); }

// `growth` times `factor`, where the first is exp(x), cosh(x) or sinh(x), and may overflow though the product does not.
Expr grown(Op growth, Expr x, Expr factor) {
  const Expr root = (growth == Op::exp ? x * 0.5 : abs(x) * 0.5).apply(Op::exp);
  Expr other = growth == Op::exp ? root : root * 0.5;
  if (growth == Op::sinh) other = with_sign(other, x);
  const Expr plain = x.apply(growth);
  return is_inf(plain).select(root * factor * other, plain * factor);
}

Complex exp(Complex z) {
  const auto [x, y] = z;
  const Complex usual{grown(Op::exp, x, y.apply(Op::cos)), (y == 0).select(y, grown(Op::exp, x, y.apply(Op::sin)))};
  return select(is_inf(x) & ~is_finite(y), {x.apply(Op::exp), (x < 0).select(with_sign(y.like(0), y), y - y)}, usual);
}

Complex expm1(Complex z) {
  const auto [x, y] = z;
  const Expr half_sine = (y * 0.5).apply(Op::sin);
  const Expr near_zero = x.apply(Op::expm1) * y.apply(Op::cos) - half_sine * half_sine * 2;
  return {(abs(x) < 1).select(near_zero, exp(z).re - 1), exp(z).im};
}

Complex log(Complex z) {
  const Expr larger = larger_part(z);
  const Expr smaller = smaller_part(z);
  const Expr is_near_one = (larger > 0.5) & (larger < 2);
  const Expr excess = is_near_one.select(fma(smaller, smaller, fma(larger, larger, larger.like(-1))),
                                         ratio_of_parts(z) * ratio_of_parts(z));
  const Expr re = is_near_one.select(larger.like(0), larger.apply(Op::log)) + excess.apply(Op::log1p) * 0.5;
  return {has_inf(z).select(re.like(infinity), re), z.im.apply(Op::atan2, z.re)};
}

Complex log1p(Complex z) {
  const auto [x, y] = z;
  const Complex plain = log({x + 1, y});
  return {(larger_part(z) < 0.5).select(fma(y, y, x * (x + 2)).apply(Op::log1p) * 0.5, plain.re), plain.im};
}

Complex sqrt(Complex z) {
  const auto [x, y] = z;
  const Expr root_of_scale = (larger_part(z) < 1).select(x.like(0x1p28), x.like(0.5));
  const Expr scale = root_of_scale * root_of_scale;
  const Expr root = ((abs(x) * scale + magnitude({x * scale, y * scale})) * 0.5).apply(Op::sqrt) / root_of_scale;
  const Expr other = (root == 0).select(y, y / (root * 2));
  return select(is_inf(y), {abs(y), y}, select(x < 0, {abs(other), with_sign(root, y)}, {root, other}));
}

Complex sinh(Complex z) {
  const auto [x, y] = z;
  const Expr keeps_re = ~is_finite(y) & ((x == 0) | is_inf(x));
  return {keeps_re.select(x, grown(Op::sinh, x, y.apply(Op::cos))),
          (y == 0).select(y, grown(Op::cosh, x, y.apply(Op::sin)))};
}

Complex cosh(Complex z) {
  const auto [x, y] = z;
  const Expr is_real = (y == 0) | ((x == 0) & ~is_finite(y));
  const Expr zero = with_sign(x.like(0), x) * with_sign(y.like(0), y);
  return {(is_inf(x) & ~is_finite(y)).select(abs(x), grown(Op::cosh, x, y.apply(Op::cos))),
          is_real.select(zero, grown(Op::sinh, x, y.apply(Op::sin)))};
}

Complex tanh(Complex z) {
  const auto [x, y] = z;
  const Expr tangent = y.apply(Op::tan);
  const Expr secant_squared = tangent * tangent + 1;
  const Expr sine = x.apply(Op::sinh);
  const Expr divisor = secant_squared * sine * sine + 1;
  const Complex near{secant_squared * (sine * sine + 1).apply(Op::sqrt) * sine / divisor, tangent / divisor};
  const Expr fading = tangent / secant_squared * 4 * (abs(x) * -2).apply(Op::exp);
  const Complex far{with_sign(x.like(1), x), is_finite(y).select(fading, with_sign(y.like(0), y))};
  const Complex result = select(is_inf(x) | ((abs(x) > 20) & is_finite(y)), far, near);
  return {(x == 0).select(x, result.re), (y == 0).select(y, result.im)};
}

Complex circular(Complex (*hyperbolic)(Complex), Complex z) {
  const Complex turned = hyperbolic({-z.im, z.re});
  return {turned.im, -turned.re};
}

/// The real parts of asin and of acos, and the imaginary part of asin.
struct Arcs {
  Expr sine;
  Expr cosine;
  Expr im;
};

Arcs arcs(Complex z) {
  const auto [x, y] = z;
  const Complex below = sqrt({x.like(1) - x, -y});
  const Complex above = sqrt({x + 1, y});
  const Expr is_far = has_inf(z) | (larger_part(z) > huge(x));
  const Expr sine = x.apply(Op::atan2, is_far.select(abs(y), below.re * above.re - below.im * above.im));
  const Expr cosine = is_far.select(abs(y).apply(Op::atan2, x), below.re.apply(Op::atan2, above.re) * 2);
  const Expr near = (below.re * above.im - below.im * above.re).apply(Op::asinh);
  return {(x == 0).select(x, sine), (x == 0).select(x.like(half_pi), cosine),
          with_sign(is_far.select(log(z).re + std::numbers::ln2, near), y)};
}

Complex asin(Complex z) { return {arcs(z).sine, arcs(z).im}; }

Complex atanh(Complex z) {
  const auto [x, y] = z;
  const Expr gap = x.like(1) - abs(x);
  const Expr distance = magnitude({gap, y});
  const Expr beside_pole = (magnitude({abs(x) + 1, y}).apply(Op::log) - distance.apply(Op::log)) * 0.5;
  const Expr re = (distance < 0.25).select(beside_pole, (abs(x) * 4 / (gap * gap + y * y)).apply(Op::log1p) * 0.25);
  const Complex near{re, (y * 2).apply(Op::atan2, gap * (abs(x) + 1) - y * y) * 0.5};
  const Expr half = magnitude(scaled(z, 0.5));
  const Complex far{has_inf(z).select(x.like(0), x * 0.25 / half / half),
                    is_nan(y).select(y, with_sign(y.like(half_pi), y))};
  const Complex result = select(has_inf(z) | (larger_part(z) > huge(x)), far, near);
  return {with_sign((x == 0).select(x, result.re), x), result.im};
}

Complex widened(Complex z) { return {z.re.to(DType::float64), z.im.to(DType::float64)}; }
Complex narrowed(Complex z, DType dtype) { return {z.re.to(dtype), z.im.to(dtype)}; }

}  // namespace

// The product, the quotient and the magnitude round as NumPy's do on a processor with fused multiply-add.
Complex operator*(Complex a, Complex b) { return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)}; }

Complex operator/(Complex a, Complex b) {
  const Expr is_wide = abs(b.re) >= abs(b.im);
  const Complex ordered = select(is_wide, b, swapped(b));
  const Expr ratio = ordered.im / ordered.re;
  const Expr scale = ratio.like(1) / (ordered.re + ordered.im * ratio);
  const Complex sums =
      select(is_wide, {a.re + a.im * ratio, a.im - a.re * ratio}, {a.re * ratio + a.im, a.im * ratio - a.re});
  return select((b.re == 0) & (b.im == 0), {a.re / abs(b.re), a.im / abs(b.im)}, {sums.re * scale, sums.im * scale});
}

Expr magnitude(Complex z) {
  const Expr ratio = ratio_of_parts(z);
  return has_inf(z).select(ratio.like(infinity), fma(ratio, ratio, ratio.like(1)).apply(Op::sqrt) * larger_part(z));
}

Complex complex_power(Complex base, Complex exponent) {
  const Expr zero = base.re.like(0);
  // NumPy takes whole exponents below 100 by squaring, which is exact where the logarithm is not.
  Expr bits = abs(exponent.re);
  const Expr is_whole = (exponent.im == 0) & (bits < 100) & (bits == bits.apply(Op::floor));
  Complex product{zero.like(1), zero};
  Complex square = base;
  for (int bit = 0; bit < 7; ++bit, square = square * square) {
    const Expr rest = (bits * 0.5).apply(Op::floor);
    product = select(bits == rest * 2, product, product * square);
    bits = rest;
  }
  const Complex usual = select(is_whole, select(exponent.re < 0, Complex{zero.like(1), zero} / product, product),
                               narrowed(exp(widened(exponent) * log(widened(base))), base.re.dtype()));
  const Expr of_zero = (exponent.re > 0).select(zero, zero.like(std::numeric_limits<double>::quiet_NaN()));
  return select(larger_part(exponent) == 0, {zero.like(1), zero},
                select(larger_part(base) == 0, {of_zero, of_zero}, usual));
}

std::optional<Complex> complex_function(Op op, Complex z) {
  switch (op) {
    case Op::sqrt: return sqrt(z);
    case Op::exp: return exp(z);
    case Op::exp2: return exp(scaled(z, std::numbers::ln2));
    case Op::expm1: return expm1(z);
    case Op::log: return log(z);
    case Op::log2: return scaled(log(z), std::numbers::log2e);
    case Op::log10: return scaled(log(z), std::numbers::log10e);
    case Op::log1p: return log1p(z);
    case Op::sinh: return sinh(z);
    case Op::cosh: return cosh(z);
    case Op::tanh: return tanh(z);
    case Op::sin: return circular(sinh, z);
    case Op::cos: return cosh({-z.im, z.re});
    case Op::tan: return circular(tanh, z);
    case Op::asin: return asin(z);
    case Op::acos: return Complex{arcs(z).cosine, -arcs(z).im};
    case Op::atan: return swapped(atanh(swapped(z)));
    case Op::asinh: return swapped(asin(swapped(z)));
    case Op::acosh: return Complex{abs(arcs(z).im), with_sign(arcs(z).cosine, z.im)};
    case Op::atanh: return atanh(z);
    default: return std::nullopt;
  }
}

}  // namespace tracefuse::detail
