#include "tracefuse/ir/evaluate.h"

#include <array>
#include <cmath>

namespace tracefuse::detail {
namespace {

[[noreturn]] void not_elementwise(Op op) {
  raise(ErrorKind::internal, std::string(info(op).name) + " has no meaning on these numbers");
}

template <class T>
T on_floats(Op op, T a, T b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::fmod: return std::fmod(a, b);
    case Op::power: return std::pow(a, b);
    case Op::negative: return -a;
    case Op::absolute: return std::abs(a);
    case Op::minimum: return a < b || std::isnan(a) ? a : b;
    case Op::maximum: return a > b || std::isnan(a) ? a : b;
    case Op::fmin: return a < b || std::isnan(b) ? a : b;
    case Op::fmax: return a > b || std::isnan(b) ? a : b;
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::rint: return std::rint(a);
    case Op::copysign: return std::copysign(a, b);
    case Op::exp: return std::exp(a);
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log10: return std::log10(a);
    case Op::log1p: return std::log1p(a);
    case Op::cbrt: return std::cbrt(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::atan2: return std::atan2(a, b);
    case Op::hypot: return std::hypot(a, b);
    case Op::nextafter: return std::nextafter(a, b);
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    case Op::lgamma: return std::lgamma(a);
    default: not_elementwise(op);
  }
}

std::uint64_t wrapping_power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1U, base *= base) {
    if ((exponent & 1U) != 0) result *= base;
  }
  return result;
}

// T is int64 or uint64. The caller narrows the result, which wraps it.
template <class T>
std::uint64_t on_integers(Op op, T a, T b, unsigned width) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool negative = std::is_signed_v<T> && x >> 63U != 0;
  const bool by_minus_one = std::is_signed_v<T> && ~y == 0;
  switch (op) {
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply: return x * y;
    case Op::divide:
      if (by_minus_one) return -x;
      return b == 0 ? 0 : static_cast<std::uint64_t>(a / b);
    case Op::fmod: return b == 0 || by_minus_one ? 0 : static_cast<std::uint64_t>(a % b);
    case Op::power: return wrapping_power(x, y);
    case Op::negative: return -x;
    case Op::absolute: return negative ? -x : x;
    case Op::minimum: return a < b ? x : y;
    case Op::maximum: return a > b ? x : y;
    case Op::bitwise_and: return x & y;
    case Op::bitwise_or: return x | y;
    case Op::bitwise_xor: return x ^ y;
    case Op::invert: return width == 1 ? x ^ 1U : ~x;
    case Op::left_shift: return y < width ? x << y : 0;
    case Op::right_shift: {
      const std::uint64_t sign = negative ? ~std::uint64_t{0} : 0;
      return y < width ? ((x ^ sign) >> y) ^ sign : sign;
    }
    default: not_elementwise(op);
  }
}

template <class T>
Scalar apply(Op op, const Scalar& left, const Scalar& right) {
  const T a = left.as<T>();
  const T b = right.as<T>();
  switch (op) {
    case Op::equal: return Scalar(a == b);
    case Op::not_equal: return Scalar(a != b);
    case Op::less: return Scalar(a < b);
    case Op::less_equal: return Scalar(a <= b);
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return Scalar(on_floats(op, a, b));
  } else {
    const DType dtype = left.dtype();
    return Scalar(on_integers(op, a, b, dtype == DType::bool_ ? 1 : 8 * item_size(dtype))).cast(dtype);
  }
}

}  // namespace

Scalar evaluate(Op op, DType result, std::span<const Scalar> operands) {
  const Scalar& first = operands.front();
  if (op == Op::copy || op == Op::check) return first;
  if (op == Op::cast) return first.cast(result);
  if (op == Op::reinterpret) {
    std::uint64_t bytes = 0;
    first.store(&bytes);
    return Scalar::load(result, &bytes);
  }
  if (op == Op::fma) {
    const auto fused = [&]<class T>(T a) { return Scalar(std::fma(a, operands[1].as<T>(), operands[2].as<T>())); };
    return result == DType::float32 ? fused(first.as<float>()) : fused(first.as<double>());
  }
  if (op == Op::where) return operands[first.as<bool>() ? 1 : 2];
  if (first.dtype() == DType::float32) return apply<float>(op, first, operands.back());
  if (first.dtype() == DType::float64) return apply<double>(op, first, operands.back());
  return is_signed(first.dtype()) ? apply<std::int64_t>(op, first, operands.back())
                                  : apply<std::uint64_t>(op, first, operands.back());
}

std::optional<Scalar> evaluate(const Node& node, std::span<const std::optional<Scalar>> known,
                               const SizeValues& sizes) {
  if (!node.type.shape.empty() || is_complex(node.type.dtype)) return std::nullopt;
  if (const Scalar* value = node.fill()) return *value;
  if (node.op == Op::size) {
    const auto value = node.sizes[0].evaluate(sizes);
    return value ? std::optional(Scalar(*value)) : std::nullopt;
  }
  if (!has(node.op, property::elementwise)) return std::nullopt;
  std::array<Scalar, 3> operands;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const std::optional<Scalar>& operand = known[node.operands[i]];
    if (!operand) return std::nullopt;
    operands.at(i) = *operand;
  }
  return evaluate(node.op, node.type.dtype, std::span(operands).first(node.operands.size()));
}

}  // namespace tracefuse::detail
