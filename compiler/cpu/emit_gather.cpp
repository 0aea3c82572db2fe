#include "emit_gather.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <vector>

#include "emit_branch.h"

namespace tracefuse::detail::cpu {
namespace {

using llvm::Value;

// The items of neighbouring lists, the members of neighbouring combinations and the rows that pass a filter
// nearly always lie this close together.
constexpr unsigned window = 64;

Value* part(llvm::IRBuilder<>& ir, Value* vector, unsigned first, unsigned count) {
  return ir.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

// One instruction picks from two registers; the higher bits of a position choose among the pairs.
Value* pick(llvm::IRBuilder<>& ir, Value* items, Value* positions, unsigned first, unsigned count) {
  const unsigned width = llvm::cast<llvm::FixedVectorType>(positions->getType())->getNumElements();
  if (count == 2 * width) {
    const auto permute =
        width == 16 ? llvm::Intrinsic::x86_avx512_vpermi2var_d_512 : llvm::Intrinsic::x86_avx512_vpermi2var_q_512;
    return ir.CreateIntrinsic(positions->getType(), permute,
                              {part(ir, items, first, width), positions, part(ir, items, first + width, width)});
  }
  const unsigned half = count / 2;
  return ir.CreateSelect(ir.CreateIsNull(ir.CreateAnd(positions, half)), pick(ir, items, positions, first, half),
                         pick(ir, items, positions, first + half, half));
}

// Loads from `start` up to and including `last`, which are all in bounds, and permutes them in registers.
Value* from_window(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, Value* start, Value* last,
                   Value* positions) {
  const unsigned bits = item->getScalarSizeInBits();
  const unsigned lane_bits = std::max(bits, 32U);
  Value* in_bounds = ir.CreateLShr(ir.getInt64(-1), ir.CreateSub(ir.getInt64(window - 1), last));
  auto* loaded_type = llvm::FixedVectorType::get(ir.getIntNTy(bits), window);
  Value* loaded = ir.CreateMaskedLoad(loaded_type, start, any_alignment,
                                      ir.CreateBitCast(in_bounds, loaded_type->getWithNewBitWidth(1)),
                                      llvm::Constant::getNullValue(loaded_type));
  Value* items = ir.CreateZExt(loaded, loaded_type->getWithNewBitWidth(lane_bits));
  positions = ir.CreateTrunc(positions, positions->getType()->getWithNewBitWidth(lane_bits));

  std::vector<Value*> pieces;
  const unsigned width = target.vector_bits / lane_bits;
  for (unsigned lane = 0; lane < target.lanes(); lane += width)
    pieces.push_back(pick(ir, items, part(ir, positions, lane, width), 0, window));
  Value* picked = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(ir, pieces);
  return ir.CreateBitCast(ir.CreateTrunc(picked, picked->getType()->getWithNewBitWidth(bits)),
                          llvm::FixedVectorType::get(item, target.lanes()));
}

}  // namespace

Value* gather(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, Value* base, Value* offsets, Value* mask) {
  Value* zero = llvm::Constant::getNullValue(llvm::FixedVectorType::get(item, target.lanes()));
  const auto in_general = [&] {
    return ir.CreateMaskedGather(zero->getType(), ir.CreateGEP(item, base, offsets), any_alignment, mask, zero);
  };
  if (!target.has_masks) return in_general();

  // With all lanes off the range is negative, which takes the general way.
  constexpr std::int64_t beyond = std::int64_t{1} << 61U;
  const auto or_else = [&](std::int64_t other) {
    return mask != nullptr ? ir.CreateSelect(mask, offsets, llvm::ConstantInt::getSigned(offsets->getType(), other))
                           : offsets;
  };
  Value* lowest = ir.CreateIntMinReduce(or_else(beyond), true);
  Value* range = ir.CreateSub(ir.CreateIntMaxReduce(or_else(-beyond), true), lowest);
  Value* positions = ir.CreateSub(offsets, ir.CreateVectorSplat(target.lanes(), lowest));

  const auto from_nearby = [&] {
    Value* permuted = from_window(ir, target, item, ir.CreateGEP(item, base, lowest), range, positions);
    return mask != nullptr ? ir.CreateSelect(mask, permuted, zero) : permuted;
  };
  return branch(ir, ir.CreateICmpULT(range, ir.getInt64(window)), from_nearby, in_general);
}

Value* strided_load(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, Value* base, Value* stride) {
  Value* result = llvm::PoisonValue::get(llvm::FixedVectorType::get(item, target.lanes()));
  for (unsigned lane = 0; lane < target.lanes(); ++lane) {
    result = ir.CreateInsertElement(result, ir.CreateAlignedLoad(item, base, any_alignment), lane);
    base = ir.CreateGEP(item, base, stride);
  }
  return result;
}

}  // namespace tracefuse::detail::cpu
