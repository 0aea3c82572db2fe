#include "scaled_float.h"

namespace tracefuse::detail {

using loop::Builder;
using loop::Value;

namespace {

constexpr std::int64_t mantissa_bits = 52;
constexpr std::int64_t bias = 1023;
constexpr std::int64_t exponent_mask = 0x7FF;

// Moves the exponent of a normal mantissa out of it.
ScaledFloat normalised(Builder& builder, const ScaledFloat& number) {
  const Value bits = builder.compute(Op::reinterpret, {number.mantissa});
  const Value field = builder.with(Op::bitwise_and, builder.with(Op::right_shift, bits, mantissa_bits), exponent_mask);
  const Value is_normal =
      builder.both(builder.with(Op::not_equal, field, 0), builder.with(Op::not_equal, field, exponent_mask));
  const Value moved = builder.select(is_normal, builder.with(Op::subtract, field, bias), builder.integer(0));
  const Value rest = builder.compute(Op::subtract, {bits, builder.with(Op::left_shift, moved, mantissa_bits)});
  return {builder.compute(Op::reinterpret, {rest}), builder.compute(Op::add, {number.exponent, moved})};
}

Value power_of_two(Builder& builder, Value exponent) {
  const Value field = builder.with(Op::add, exponent, bias);
  return builder.compute(Op::reinterpret, {builder.with(Op::left_shift, field, mantissa_bits)});
}

}  // namespace

// The factor first moves towards the middle of the range, so that the product is a normal number.
ScaledFloat multiply(Builder& builder, const ScaledFloat& a, Value factor) {
  const Value is_small = builder.with(Op::less, builder.compute(Op::absolute, {factor}), 1);
  const Value lift = builder.select(is_small, builder.integer(bias / 2), builder.integer(-bias / 2));
  const Value moved = builder.compute(Op::multiply, {factor, power_of_two(builder, lift)});
  return normalised(
      builder, {builder.compute(Op::multiply, {a.mantissa, moved}), builder.compute(Op::subtract, {a.exponent, lift})});
}

// By two powers, as one cannot reach far enough. Only the second can round.
Value unscaled(Builder& builder, const ScaledFloat& number) {
  constexpr std::int64_t furthest = 2 * (bias - 1);
  const Value exponent = builder.with(Op::minimum, builder.with(Op::maximum, number.exponent, -furthest), furthest);
  const Value half = builder.with(Op::right_shift, exponent, 1);
  const Value partly = builder.compute(Op::multiply, {number.mantissa, power_of_two(builder, half)});
  return builder.compute(Op::multiply,
                         {partly, power_of_two(builder, builder.compute(Op::subtract, {exponent, half}))});
}

}  // namespace tracefuse::detail
