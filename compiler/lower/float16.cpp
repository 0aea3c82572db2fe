#include "float16.h"

#include <limits>

namespace tracefuse::detail {

using loop::Value;

Value from_float16(loop::Builder& builder, Value bits) {
  const Value wide = builder.cast(bits, DType::int32);
  const Value magnitude = builder.with(Op::bitwise_and, wide, 0x7FFF);
  const Value moved = builder.with(Op::left_shift, magnitude, 13);
  // A subnormal one is a whole number of its least step. This way no slow subnormal float32 is computed on.
  const Value subnormal =
      builder.compute(Op::reinterpret, {builder.with(Op::multiply, builder.cast(magnitude, DType::float32), 0x1p-24F)});
  const Value finite =
      builder.select(builder.with(Op::less, magnitude, 0x400), subnormal, builder.with(Op::add, moved, 112 << 23));
  const Value any = builder.select(builder.with(Op::less, magnitude, 0x7C00), finite,
                                   builder.with(Op::bitwise_or, moved, 0x7F800000));
  const Value sign = builder.with(Op::left_shift, builder.with(Op::bitwise_and, wide, 0x8000), 16);
  return builder.compute(Op::reinterpret, {builder.compute(Op::bitwise_or, {any, sign})});
}

Value to_float16(loop::Builder& builder, Value number) {
  // An integer that float32 would round is too large for float16 anyway.
  if (!is_float(builder.dtype(number))) number = builder.cast(number, DType::float32);
  const int fraction_bits = (builder.dtype(number) == DType::float32 ? std::numeric_limits<float>::digits
                                                                     : std::numeric_limits<double>::digits) -
                            1;
  const auto flip = [&](Value value) { return builder.compute(Op::reinterpret, {value}); };
  const Value magnitude = builder.with(Op::minimum, builder.compute(Op::absolute, {number}), 0x1p16);
  const Value exponent =
      builder.with(Op::right_shift, flip(builder.with(Op::maximum, magnitude, 0x1p-14)), fraction_bits);
  // Beside this power of two, the addition rounds to float16's last place, and leaves the steps in the low bits.
  const Value shifter =
      builder.with(Op::left_shift, builder.with(Op::add, exponent, fraction_bits - 10), fraction_bits);
  const Value steps =
      builder.compute(Op::subtract, {flip(builder.compute(Op::add, {magnitude, flip(shifter)})), shifter});
  const Value least = builder.with(Op::right_shift, flip(builder.constant_like(number, 0x1p-14)), fraction_bits);
  const Value bits = builder.compute(
      Op::add, {steps, builder.with(Op::left_shift, builder.compute(Op::subtract, {exponent, least}), 10)});
  const Value any =
      builder.select(builder.compute(Op::equal, {number, number}), bits, builder.constant_like(bits, 0x7E00));
  const Value sign = builder.select(builder.with(Op::less, flip(number), 0), builder.constant_like(bits, 0x8000),
                                    builder.constant_like(bits, 0));
  return builder.cast(builder.compute(Op::bitwise_or, {any, sign}), DType::uint16);
}

}  // namespace tracefuse::detail
