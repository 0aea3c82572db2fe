#include "emit_arithmetic.h"

#include <fmt/core.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <cmath>
#include <numbers>

#include "emit_branch.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse::detail::cpu {
namespace {

using llvm::ConstantFP;
using llvm::ConstantInt;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

[[noreturn]] void not_emitted(Op op) {
  raise(ErrorKind::internal, fmt::format("the CPU emitter lacks {}", info(op).name));
}

Value* zero_like(Value* value) { return llvm::Constant::getNullValue(value->getType()); }

}  // namespace

llvm::Type* Arithmetic::type(DType dtype) const {
  if (is_float(dtype)) return dtype == DType::float32 ? ir_.getFloatTy() : ir_.getDoubleTy();
  return ir_.getIntNTy(dtype == DType::bool_ ? 1 : 8 * item_size(dtype));
}

llvm::Constant* Arithmetic::constant(const Scalar& value) const {
  if (is_float(value.dtype())) return ConstantFP::get(type(value.dtype()), value.as<double>());
  return ConstantInt::get(type(value.dtype()), value.bits(), is_signed(value.dtype()));
}

Value* Arithmetic::apply(Op op, DType dtype, std::span<Value* const> operands, Value* active) {
  if (op == Op::where) return ir_.CreateSelect(operands[0], operands[1], operands[2]);
  if (op == Op::copy) return operands[0];
  if (op == Op::reinterpret)
    return ir_.CreateBitCast(operands[0], operands[0]->getType()->getWithNewType(type(reinterpreted_dtype(dtype))));
  if (op == Op::fma)
    return ir_.CreateIntrinsic(operands[0]->getType(), intrinsic::fma, {operands[0], operands[1], operands[2]});
  if (!is_float(dtype)) return on_integers(op, is_signed(dtype), operands.front(), operands.back());
  if (op == Op::exp && target_.has_fma && operands[0]->getType()->isVectorTy()) return exponential(operands[0]);
  return has(op, property::libm) ? call_math(op, operands, active) : on_floats(op, operands.front(), operands.back());
}

// Where LLVM 19 merges `fabs(x) > 0` with another test of x, it can drop the `fabs`. So that form is never emitted.
Value* Arithmetic::is_less(Value* a, Value* b, bool or_equal) {
  const auto is_zero = [](Value* value) {
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    return constant != nullptr && constant->isZeroValue();
  };
  const auto magnitude_of = [](Value* value) -> Value* {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
    return call != nullptr && call->getIntrinsicID() == intrinsic::fabs ? call->getArgOperand(0) : nullptr;
  };
  if (Value* x = magnitude_of(b); x != nullptr && is_zero(a))
    return or_equal ? ir_.CreateFCmpORD(x, a) : ir_.CreateFCmpONE(x, a);
  if (Value* x = magnitude_of(a); x != nullptr && is_zero(b))
    return ir_.CreateFCmp(or_equal ? llvm::CmpInst::FCMP_OEQ : llvm::CmpInst::FCMP_FALSE, x, b);
  return or_equal ? ir_.CreateFCmpOLE(a, b) : ir_.CreateFCmpOLT(a, b);
}

Value* Arithmetic::on_floats(Op op, Value* a, Value* b) {
  // The inner choice is one quick instruction, if the fence keeps LLVM from merging the two.
  const auto extreme = [&](Value* a_wins, Value* a_if_nan) {
    Value* chosen = ir_.CreateSelect(a_wins, a, b);
    if (!llvm::isa<llvm::Constant>(a) && !llvm::isa<llvm::Constant>(b))
      chosen = ir_.CreateArithmeticFence(chosen, chosen->getType());
    return ir_.CreateSelect(ir_.CreateFCmpUNO(a_if_nan, a_if_nan), a, chosen);
  };
  switch (op) {
    case Op::add: return ir_.CreateFAdd(a, b);
    case Op::subtract: return ir_.CreateFSub(a, b);
    case Op::multiply: return ir_.CreateFMul(a, b);
    case Op::divide: return ir_.CreateFDiv(a, b);
    case Op::fmod: return remainder(a, b);
    case Op::negative: return ir_.CreateFNeg(a);
    case Op::absolute: return ir_.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::minimum: return extreme(is_less(a, b), a);
    case Op::maximum: return extreme(is_less(b, a), a);
    case Op::fmin: return extreme(is_less(a, b), b);
    case Op::fmax: return extreme(is_less(b, a), b);
    case Op::equal: return ir_.CreateFCmpOEQ(a, b);
    case Op::not_equal: return ir_.CreateFCmpUNE(a, b);
    case Op::less: return is_less(a, b);
    case Op::less_equal: return is_less(a, b, true);
    case Op::sqrt: return ir_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::floor: return ir_.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::ceil: return ir_.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::trunc: return ir_.CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Op::rint: return ir_.CreateUnaryIntrinsic(intrinsic::rint, a);
    case Op::copysign: {
      // LLVM would make this `fabs` itself, out of the sight of `is_less`.
      const auto* sign = llvm::dyn_cast<llvm::Constant>(b);
      if (sign != nullptr && sign->getType()->isVectorTy()) sign = sign->getSplatValue();
      const auto* number = llvm::dyn_cast_or_null<llvm::ConstantFP>(sign);
      if (number != nullptr && !number->isNegative()) return on_floats(Op::absolute, a, b);
      return ir_.CreateBinaryIntrinsic(intrinsic::copysign, a, b);
    }
    default: not_emitted(op);
  }
}

// While the quotient is a whole number that the dtype holds, one fused step gives the remainder exactly, or one divisor
// less where the division rounded up.
Value* Arithmetic::remainder(Value* a, Value* b) {
  if (!target_.has_fma || !a->getType()->isVectorTy()) return ir_.CreateFRem(a, b);
  const auto number = [&](double value) { return ConstantFP::get(a->getType(), value); };
  Value* dividend = on_floats(Op::absolute, a, a);
  Value* divisor = on_floats(Op::absolute, b, b);
  Value* quotient = ir_.CreateFDiv(dividend, divisor);
  Value* is_small = ir_.CreateFCmpOLT(quotient, number(std::ldexp(1.0, a->getType()->getFPMantissaWidth() - 1)));
  Value* is_easy = ir_.CreateAnd(is_small, ir_.CreateFCmpONE(divisor, ConstantFP::getInfinity(a->getType())));
  const auto by_quotient = [&] {
    Value* times = ir_.CreateFNeg(on_floats(Op::trunc, quotient, quotient));
    Value* rest = ir_.CreateIntrinsic(a->getType(), intrinsic::fma, {times, divisor, dividend});
    return on_floats(Op::copysign,
                     ir_.CreateSelect(ir_.CreateFCmpOLT(rest, number(0)), ir_.CreateFAdd(rest, divisor), rest), a);
  };
  return branch(ir_, ir_.CreateAndReduce(is_easy), by_quotient, [&] { return ir_.CreateFRem(a, b); });
}

// A call would spill every register, and goes lane by lane where a result underflows, as in the tails of a Gaussian.
// With x = n ln 2 + r, e^x is 2^n times a Taylor series in r, whose error is below a tenth of a unit in the last place.
Value* Arithmetic::exponential(Value* x) {
  llvm::Type* const type = x->getType();
  const bool is_single = type->getScalarType()->isFloatTy();
  const auto number = [&](double value) { return ConstantFP::get(type, value); };
  const auto fma = [&](Value* a, Value* b, Value* c) { return ir_.CreateIntrinsic(type, intrinsic::fma, {a, b, c}); };
  // The result is zero or infinite well within these. NaN passes.
  const double limit = is_single ? 150 : 1200;
  x = ir_.CreateSelect(ir_.CreateFCmpOLT(number(limit), x), number(limit), x);
  x = ir_.CreateSelect(ir_.CreateFCmpOGT(number(-limit), x), number(-limit), x);

  // Adding this rounds to a whole number, and leaves it in the low bits.
  const int fraction_bits = type->getFPMantissaWidth() - 1;
  Value* const shifter = number(std::ldexp(1.5, fraction_bits));
  Value* const shifted = fma(x, number(std::numbers::log2e), shifter);
  Value* const n = ir_.CreateFSub(shifted, shifter);
  constexpr double beyond_double = 2.3190468138462996e-17;
  const double ln2 = is_single ? static_cast<double>(std::numbers::ln2_v<float>) : std::numbers::ln2;
  Value* const r = fma(n, number(ln2 - std::numbers::ln2 - beyond_double), fma(n, number(-ln2), x));

  int degree = is_single ? 7 : 13;
  Value* series = number(1 / std::tgamma(degree + 1));
  while (degree-- > 0) series = fma(series, r, number(1 / std::tgamma(degree + 1)));

  // In two halves, since 2^n may be out of range where the result is not.
  llvm::Type* const integers = type->getWithNewType(ir_.getIntNTy(type->getScalarSizeInBits()));
  Value* const biased =
      ir_.CreateAdd(ir_.CreateSub(ir_.CreateBitCast(shifted, integers), ir_.CreateBitCast(shifter, integers)),
                    ConstantInt::get(integers, is_single ? 2 * 127 : 2 * 1023));
  Value* const half = ir_.CreateLShr(biased, 1);
  const auto power_of_two = [&](Value* exponent) {
    return ir_.CreateBitCast(ir_.CreateShl(exponent, fraction_bits), type);
  };
  return ir_.CreateFMul(ir_.CreateFMul(series, power_of_two(half)), power_of_two(ir_.CreateSub(biased, half)));
}

Value* Arithmetic::on_integers(Op op, bool has_sign, Value* a, Value* b) {
  const auto last_bit = [&] { return ConstantInt::get(b->getType(), b->getType()->getScalarSizeInBits() - 1); };
  const auto unless_shifted_out = [&](Value* shifted) {
    return ir_.CreateSelect(ir_.CreateICmpULE(b, last_bit()), shifted, zero_like(a));
  };
  const bool is_bool = a->getType()->isIntOrIntVectorTy(1);
  switch (op) {
    case Op::add: return ir_.CreateAdd(a, b);
    case Op::subtract: return ir_.CreateSub(a, b);
    case Op::multiply: return ir_.CreateMul(a, b);
    case Op::divide: return divide(false, has_sign, a, b);
    case Op::fmod: return divide(true, has_sign, a, b);
    case Op::power: return power(a, b);
    case Op::negative: return ir_.CreateNeg(a);
    case Op::absolute: return has_sign ? ir_.CreateBinaryIntrinsic(intrinsic::abs, a, ir_.getFalse()) : a;
    case Op::minimum:
      return is_bool ? ir_.CreateAnd(a, b)
                     : ir_.CreateBinaryIntrinsic(has_sign ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::maximum:
      return is_bool ? ir_.CreateOr(a, b)
                     : ir_.CreateBinaryIntrinsic(has_sign ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::bitwise_and: return ir_.CreateAnd(a, b);
    case Op::bitwise_or: return ir_.CreateOr(a, b);
    case Op::bitwise_xor: return ir_.CreateXor(a, b);
    case Op::invert: return ir_.CreateNot(a);
    case Op::left_shift: return unless_shifted_out(ir_.CreateShl(a, b));
    case Op::right_shift:
      return has_sign ? ir_.CreateAShr(a, ir_.CreateBinaryIntrinsic(intrinsic::umin, b, last_bit()))
                      : unless_shifted_out(ir_.CreateLShr(a, b));
    case Op::equal: return ir_.CreateICmpEQ(a, b);
    case Op::not_equal: return ir_.CreateICmpNE(a, b);
    case Op::less: return has_sign ? ir_.CreateICmpSLT(a, b) : ir_.CreateICmpULT(a, b);
    case Op::less_equal: return has_sign ? ir_.CreateICmpSLE(a, b) : ir_.CreateICmpULE(a, b);
    default: not_emitted(op);
  }
}

// The processor traps on a divisor of 0, and on the lowest integer over -1, so neither reaches it.
Value* Arithmetic::divide(bool wants_remainder, bool has_sign, Value* a, Value* b) {
  Value* by_zero = ir_.CreateICmpEQ(b, zero_like(b));
  Value* by_minus_one =
      has_sign ? ir_.CreateICmpEQ(b, llvm::Constant::getAllOnesValue(b->getType())) : zero_like(by_zero);
  Value* safe = ir_.CreateSelect(ir_.CreateOr(by_zero, by_minus_one), ConstantInt::get(b->getType(), 1), b);
  Value* quotient = safe_quotient(has_sign, a, safe);
  if (wants_remainder) return ir_.CreateSub(a, ir_.CreateMul(quotient, safe));
  return ir_.CreateSelect(by_zero, zero_like(a), ir_.CreateSelect(by_minus_one, ir_.CreateNeg(a), quotient));
}

// No processor divides vectors of integers, but a float64 quotient truncates to the exact one below 2^52.
Value* Arithmetic::safe_quotient(bool has_sign, Value* a, Value* b) {
  const auto as_integers = [&] { return has_sign ? ir_.CreateSDiv(a, b) : ir_.CreateUDiv(a, b); };
  const unsigned bits = a->getType()->getScalarSizeInBits();
  // LLVM turns a constant divisor into a multiplication, which vectors have up to 32 bits.
  if (!a->getType()->isVectorTy() || (bits <= 32 && llvm::isa<llvm::Constant>(b))) return as_integers();
  const auto as_floats = [&] {
    const DType dtype = integer_dtype(has_sign, static_cast<int>(bits) / 8);
    Value* quotient = ir_.CreateFDiv(cast(a, dtype, DType::float64), cast(b, dtype, DType::float64));
    return has_sign ? ir_.CreateFPToSI(quotient, a->getType()) : ir_.CreateFPToUI(quotient, a->getType());
  };
  if (bits <= 32) return as_floats();
  const auto magnitude = [&](Value* value) { return on_integers(Op::absolute, has_sign, value, value); };
  Value* high_bits = ir_.CreateLShr(ir_.CreateOr(magnitude(a), magnitude(b)), 52);
  return branch(ir_, ir_.CreateAndReduce(ir_.CreateIsNull(high_bits)), as_floats, as_integers);
}

// By squaring, until no lane has bits of its exponent left.
Value* Arithmetic::power(Value* base, Value* exponent) {
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(ir_.getContext(), "power", before->getParent());
  auto* after = llvm::BasicBlock::Create(ir_.getContext(), "", before->getParent());
  ir_.CreateBr(loop);
  ir_.SetInsertPoint(loop);
  const auto carried = [&](Value* initial) {
    llvm::PHINode* phi = ir_.CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, before);
    return phi;
  };
  llvm::PHINode* product = carried(ConstantInt::get(base->getType(), 1));
  llvm::PHINode* square = carried(base);
  llvm::PHINode* bits = carried(exponent);
  Value* result = ir_.CreateSelect(ir_.CreateTrunc(bits, bits->getType()->getWithNewBitWidth(1)),
                                   ir_.CreateMul(product, square), product);
  Value* rest = ir_.CreateLShr(bits, 1);
  product->addIncoming(result, loop);
  square->addIncoming(ir_.CreateMul(square, square), loop);
  bits->addIncoming(rest, loop);
  Value* unfinished = ir_.CreateIsNotNull(rest);
  ir_.CreateCondBr(unfinished->getType()->isVectorTy() ? ir_.CreateOrReduce(unfinished) : unfinished, loop, after);
  ir_.SetInsertPoint(after);
  return result;
}

// As x86-64 converts, on every target: whatever does not fit becomes the lowest integer.
Value* Arithmetic::truncate(Value* value, unsigned bits) {
  llvm::Type* integers = value->getType()->getWithNewType(ir_.getIntNTy(bits));
  Value* limit = ConstantFP::get(value->getType(), std::ldexp(1.0, static_cast<int>(bits) - 1));
  Value* fits = ir_.CreateFCmpOLT(ir_.CreateUnaryIntrinsic(intrinsic::fabs, value), limit);
  return ir_.CreateSelect(fits, ir_.CreateFPToSI(value, integers),
                          ConstantInt::get(integers, llvm::APInt::getSignedMinValue(bits)));
}

Value* Arithmetic::cast(Value* value, DType from, DType to) {
  llvm::Type* result = value->getType()->getWithNewType(type(to));
  if (to == DType::bool_)
    return is_float(from) ? ir_.CreateFCmpUNE(value, zero_like(value)) : ir_.CreateIsNotNull(value);
  if (!is_float(from) && !is_float(to)) return ir_.CreateIntCast(value, result, is_signed(from));
  if (!is_float(from)) return is_signed(from) ? ir_.CreateSIToFP(value, result) : ir_.CreateUIToFP(value, result);
  if (is_float(to)) return ir_.CreateFPCast(value, result);
  if (to != DType::uint64)
    return ir_.CreateTrunc(truncate(value, to == DType::int64 || to == DType::uint32 ? 64 : 32), result);
  Value* half = ConstantFP::get(value->getType(), 0x1p63);
  Value* upper =
      ir_.CreateXor(truncate(ir_.CreateFSub(value, half), 64), ConstantInt::get(result, llvm::APInt::getSignMask(64)));
  return ir_.CreateSelect(ir_.CreateFCmpOGE(value, half), upper, truncate(value, 64));
}

Value* Arithmetic::call(const std::string& name, llvm::ArrayRef<Value*> arguments) {
  llvm::Type* type = arguments[0]->getType();
  const std::vector<llvm::Type*> parameters(arguments.size(), type);
  llvm::Module& module = *ir_.GetInsertBlock()->getModule();
  llvm::CallInst* result =
      ir_.CreateCall(module.getOrInsertFunction(name, llvm::FunctionType::get(type, parameters, false)), arguments);
  result->setDoesNotAccessMemory();
  result->setDoesNotThrow();
  result->addFnAttr(llvm::Attribute::NoBuiltin);
  return result;
}

Value* Arithmetic::call_math(Op op, std::span<Value* const> operands, Value* active) {
  llvm::Type* type = operands[0]->getType();
  const std::string name =
      fmt::format("{}{}", op == Op::power ? "pow" : info(op).name, type->getScalarType()->isFloatTy() ? "f" : "");
  std::vector<Value*> arguments(operands.begin(), operands.end());
  if (!type->isVectorTy()) return call(name, arguments);

  // Lanes that are off must not send the function down its slow path for special values.
  for (Value*& argument : arguments) {
    if (active != nullptr)
      argument = ir_.CreateSelect(active, argument, ConstantFP::get(type, op == Op::acosh ? 1.5 : 0.5));
  }
  const unsigned width = target_.vector_bits / type->getScalarSizeInBits();
  const std::string vector_name =
      fmt::format("_ZGV{}N{}{}_{}", target_.libmvec_isa, width, std::string(operands.size(), 'v'), name);
  const bool has_vector_form = find_math_function(vector_name) != nullptr;
  std::vector<Value*> pieces;
  for (unsigned lane = 0; lane < target_.lanes(); lane += has_vector_form ? width : 1) {
    std::vector<Value*> piece = arguments;
    for (Value*& argument : piece) {
      argument = has_vector_form ? ir_.CreateShuffleVector(argument, llvm::createSequentialMask(lane, width, 0))
                                 : ir_.CreateExtractElement(argument, lane);
    }
    pieces.push_back(has_vector_form ? call(vector_name, piece) : ir_.CreateVectorSplat(1, call(name, piece)));
  }
  return pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(ir_, pieces);
}

}  // namespace tracefuse::detail::cpu
