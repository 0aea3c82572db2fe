#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>

#include "../lower/loop_ir.h"
#include "target.h"

// The accesses of lanes to memory that are more than a plain load or store. Gather instructions are not used: scalar
// loads are quicker on AMD's processors, and by three times on Intel's with the Downfall microcode.
namespace tracefuse::detail::cpu {

/// Inputs may be unaligned.
constexpr llvm::Align any_alignment;
constexpr std::uint64_t cache_line = 64;

/// Lanes at `memory[base + offsets[lane]]`, counted in `unit`s. Only those of `mask` (null for all) are in bounds.
struct Scattered {
  llvm::Type* unit;
  llvm::Value* memory;
  llvm::Value* base;
  llvm::Value* offsets;
  llvm::Value* mask;
};

/// Consecutive items, and zero in lanes that are off, for a mask that is more than the end of a loop.
llvm::Value* load_under_any_mask(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* type, llvm::Value* address,
                                 llvm::Value* mask);

/// The item at each place, and zero in lanes that are off.
llvm::Value* gather(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, const Scattered& places);

/// The item at each place and those after it, as a vector for each. The first lane must be on.
std::array<llvm::Value*, loop::run_length> gather_runs(llvm::IRBuilder<>& ir, const Target& target,
                                                       const Scattered& places,
                                                       llvm::function_ref<void(llvm::Value* address)> before_load);

/// Calls `visit` with each lane's number and address, in order. Lanes that are off get a spare place, and no branch.
void for_each_place(llvm::IRBuilder<>& ir, const Target& target, const Scattered& places,
                    llvm::function_ref<void(unsigned, llvm::Value*)> visit);

/// Stores the lanes that `keep` together, and may overwrite as many items as there are lanes.
void compress(llvm::IRBuilder<>& ir, const Target& target, llvm::Value* values, llvm::Value* keep,
              llvm::Value* address);

/// A store of all lanes that goes past the caches where `streams` holds and the address is aligned. Gives the number of
/// items to the next address at which it would.
llvm::Value* stream(llvm::IRBuilder<>& ir, llvm::Value* values, llvm::Value* address, llvm::Value* streams);

/// An address that reads as a zero of any dtype.
llvm::Value* address_of_zero(llvm::IRBuilder<>& ir);

/// The item at `base[lane * stride]` in every lane.
llvm::Value* strided_load(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, llvm::Value* base,
                          llvm::Value* stride);

}  // namespace tracefuse::detail::cpu
