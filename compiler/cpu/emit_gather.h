#pragma once

#include <llvm/IR/IRBuilder.h>

#include "target.h"

// Gather instructions are slow, and since the Downfall microcode three times slower than scalar loads, so the
// common patterns avoid them.
namespace tracefuse::detail::cpu {

/// Inputs may be unaligned.
constexpr llvm::Align any_alignment;

/// The item at `base[offsets[lane]]` in each lane of `mask` (null for all), and zero in the others.
llvm::Value* gather(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, llvm::Value* base,
                    llvm::Value* offsets, llvm::Value* mask);

/// The item at `base[lane * stride]` in every lane.
llvm::Value* strided_load(llvm::IRBuilder<>& ir, const Target& target, llvm::Type* item, llvm::Value* base,
                          llvm::Value* stride);

}  // namespace tracefuse::detail::cpu
