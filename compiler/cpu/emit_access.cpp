#include "emit_access.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "emit_branch.h"

namespace tracefuse::detail::cpu {
namespace {

using llvm::Value;

Value* part(llvm::IRBuilder<>& ir, Value* vector, unsigned first, unsigned count) {
  return ir.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

llvm::GlobalVariable* constant_named(llvm::IRBuilder<>& ir, const char* name, llvm::Constant* contents) {
  llvm::Module& module = *ir.GetInsertBlock()->getModule();
  auto* global = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, contents->getType()));
  global->setInitializer(contents);
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::PrivateLinkage);
  return global;
}

// AVX2 has no compression, but it can move four items of 64 bits as a row of a table says.
Value* compressed_by_table(llvm::IRBuilder<>& ir, Value* piece, Value* kept_bits) {
  std::vector<std::uint32_t> halves;
  for (unsigned bits = 0; bits < 16; ++bits) {
    for (unsigned lane = 0; lane < 4; ++lane) {
      if ((bits >> lane & 1U) != 0) halves.insert(halves.end(), {2 * lane, (2 * lane) + 1});
    }
    halves.resize(std::size_t{8} * (bits + 1));
  }
  llvm::Type* row = llvm::FixedVectorType::get(ir.getInt32Ty(), 8);
  Value* table = constant_named(ir, "compressions", llvm::ConstantDataArray::get(ir.getContext(), halves));
  Value* order = ir.CreateAlignedLoad(row, ir.CreateGEP(row, table, kept_bits), any_alignment);
  return ir.CreateIntrinsic(row, llvm::Intrinsic::x86_avx2_permd, {ir.CreateBitCast(piece, row), order});
}

}  // namespace

Value* address_of_zero(llvm::IRBuilder<>& ir) { return constant_named(ir, "zero", ir.getInt64(0)); }

void for_each_place(llvm::IRBuilder<>& ir, const Target& target, const Scattered& places,
                    llvm::function_ref<void(unsigned, Value*)> visit) {
  Value* addresses = ir.CreateGEP(places.unit, ir.CreateGEP(places.unit, places.memory, places.base), places.offsets);
  if (places.mask != nullptr) {
    llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
    Value* spare = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(places.offsets->getType());
    ir.CreateStore(llvm::Constant::getNullValue(places.offsets->getType()), spare);
    Value* spares = ir.CreateGEP(ir.getInt64Ty(), spare, ir.CreateStepVector(places.offsets->getType()));
    addresses = ir.CreateSelect(places.mask, addresses, spares);
  }
  for (unsigned lane = 0; lane < target.lanes(); ++lane) visit(lane, ir.CreateExtractElement(addresses, lane));
}

// Each piece is stored whole and partly overwritten by the next, which needs no branch.
void compress(llvm::IRBuilder<>& ir, const Target& target, Value* values, Value* keep, Value* address) {
  llvm::Type* item = values->getType()->getScalarType();
  const unsigned bits = item->getScalarSizeInBits();
  const bool by_table = target.vector_bits == 256 && bits == 64;
  const unsigned width = target.has_masks || by_table ? std::min(target.lanes(), target.vector_bits / bits) : 1;
  for (unsigned lane = 0; lane < target.lanes(); lane += width) {
    Value* piece = part(ir, values, lane, width);
    Value* kept = part(ir, keep, lane, width);
    Value* kept_bits = ir.CreateZExt(ir.CreateBitCast(kept, ir.getIntNTy(width)), ir.getInt64Ty());
    if (by_table) piece = compressed_by_table(ir, piece, kept_bits);
    if (target.has_masks) {
      Value* zero = llvm::Constant::getNullValue(piece->getType());
      piece = ir.CreateIntrinsic(piece->getType(), llvm::Intrinsic::x86_avx512_mask_compress, {piece, zero, kept});
    }
    ir.CreateAlignedStore(piece, address, any_alignment);
    address = ir.CreateGEP(item, address, ir.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, kept_bits));
  }
}

Value* stream(llvm::IRBuilder<>& ir, Value* values, Value* address, Value* streams) {
  const auto* type = llvm::cast<llvm::FixedVectorType>(values->getType());
  const std::uint64_t item_bytes = type->getScalarSizeInBits() / 8;
  const llvm::Align alignment(std::min<std::uint64_t>(item_bytes * type->getNumElements(), cache_line));
  const auto store = [&](bool is_past_caches) {
    llvm::StoreInst* made = ir.CreateAlignedStore(values, address, is_past_caches ? alignment : any_alignment);
    if (is_past_caches) {
      made->setMetadata(llvm::LLVMContext::MD_nontemporal,
                        llvm::MDNode::get(ir.getContext(), llvm::ConstantAsMetadata::get(ir.getInt32(1))));
    }
    return ir.getInt64(type->getNumElements());
  };
  const auto if_aligned = [&] {
    Value* excess = ir.CreateAnd(ir.CreatePtrToInt(address, ir.getInt64Ty()), alignment.value() - 1);
    const auto until_aligned = [&] {
      return ir.CreateSub(store(false), ir.CreateUDiv(excess, ir.getInt64(item_bytes)));
    };
    return branch(ir, ir.CreateIsNull(excess), [&] { return store(true); }, until_aligned);
  };
  return branch(ir, streams, if_aligned, [&] { return store(false); });
}

Value* load_under_any_mask(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* type, Value* address, Value* mask) {
  // With all lanes off the address may be far out of bounds, and suppressing that fault takes hundreds of cycles.
  address = ir.CreateSelect(ir.CreateOrReduce(mask), address, address_of_zero(ir));
  // Where LLVM 19 splits an AVX2 load in two and can tell that one half is all off, it may load that half whole.
  if (!target.has_masks && type->getScalarSizeInBits() == 64) {
    Value* bits = ir.CreateSExt(mask, type->getWithNewType(ir.getInt32Ty()));
    auto* hide =
        llvm::InlineAsm::get(llvm::FunctionType::get(bits->getType(), {bits->getType()}, false), "", "=x,0", false);
    llvm::CallInst* hidden = ir.CreateCall(hide, {bits});
    hidden->setDoesNotAccessMemory();
    hidden->setDoesNotThrow();
    hidden->addFnAttr(llvm::Attribute::WillReturn);
    mask = ir.CreateIsNeg(hidden);
  }
  return ir.CreateMaskedLoad(type, address, any_alignment, mask, llvm::Constant::getNullValue(type));
}

// Lanes that are off read the first item, which exists if any lane is on. Columns that share an index share its lanes.
Value* gather(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, const Scattered& places) {
  Value* start = ir.CreateGEP(places.unit, places.memory, places.base);
  Value* offsets = places.offsets;
  if (places.mask != nullptr) {
    offsets = ir.CreateAdd(offsets, ir.CreateVectorSplat(target.lanes(), places.base));
    offsets = ir.CreateSelect(places.mask, offsets, llvm::Constant::getNullValue(offsets->getType()));
    start = ir.CreateSelect(ir.CreateOrReduce(places.mask), places.memory, address_of_zero(ir));
  }
  Value* const zero = llvm::Constant::getNullValue(llvm::FixedVectorType::get(item, target.lanes()));
  Value* result = zero;
  for (unsigned lane = 0; lane < target.lanes(); ++lane) {
    Value* address = ir.CreateGEP(places.unit, start, ir.CreateExtractElement(offsets, lane));
    result = ir.CreateInsertElement(result, ir.CreateAlignedLoad(item, address, any_alignment), lane);
  }
  return places.mask != nullptr ? ir.CreateSelect(places.mask, result, zero) : result;
}

// Each four lanes load the rows of a square, which two rounds of shuffles turn. Lanes that are off copy the first.
std::array<Value*, loop::run_length> gather_runs(llvm::IRBuilder<>& ir, const Target& target, const Scattered& places,
                                                 llvm::function_ref<void(Value*)> before_load) {
  constexpr int side = loop::run_length;
  static_assert(side == 4);
  const int lanes = static_cast<int>(target.lanes());
  Value* start = ir.CreateGEP(places.unit, places.memory, places.base);
  Value* offsets = places.offsets;
  if (places.mask != nullptr)
    offsets = ir.CreateSelect(places.mask, offsets, ir.CreateShuffleVector(offsets, std::vector<int>(lanes)));
  const auto row = [&](int number) {
    std::vector<Value*> runs;
    for (int lane = number; lane < lanes; lane += side) {
      Value* address = ir.CreateGEP(places.unit, start, ir.CreateExtractElement(offsets, lane));
      before_load(address);
      runs.push_back(ir.CreateAlignedLoad(llvm::FixedVectorType::get(places.unit, side), address, any_alignment));
    }
    return runs.size() == 1 ? runs[0] : llvm::concatenateVectors(ir, runs);
  };
  // In each square, takes items 0 to 3 from `a` and 4 to 7 from `b`.
  const auto mix = [&](Value* a, Value* b, std::array<int, side> pattern) {
    std::vector<int> order;
    for (int square = 0; square < lanes; square += side) {
      for (const int from : pattern) order.push_back(square + (from % side) + (from / side * lanes));
    }
    return ir.CreateShuffleVector(a, b, order);
  };
  const std::array rows{row(0), row(1), row(2), row(3)};
  const std::array left{mix(rows[0], rows[1], {0, 4, 1, 5}), mix(rows[2], rows[3], {0, 4, 1, 5})};
  const std::array right{mix(rows[0], rows[1], {2, 6, 3, 7}), mix(rows[2], rows[3], {2, 6, 3, 7})};
  return {mix(left[0], left[1], {0, 1, 4, 5}), mix(left[0], left[1], {2, 3, 6, 7}),
          mix(right[0], right[1], {0, 1, 4, 5}), mix(right[0], right[1], {2, 3, 6, 7})};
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
