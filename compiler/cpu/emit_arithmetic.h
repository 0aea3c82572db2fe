#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "target.h"
#include "tracefuse/ir/op.h"

namespace tracefuse::detail::cpu {

/// Prints elementwise ops as LLVM IR. Operands are all scalars or all vectors; booleans are `i1`.
class Arithmetic {
 public:
  Arithmetic(llvm::IRBuilder<>& ir, const Target& target) : ir_(ir), target_(target) {}

  [[nodiscard]] llvm::Type* type(DType dtype) const;
  [[nodiscard]] llvm::Constant* constant(const Scalar& value) const;

  /// `dtype` is the first operand's. Lanes that are not `active` (null for all) may hold anything.
  llvm::Value* apply(Op op, DType dtype, std::span<llvm::Value* const> operands, llvm::Value* active = nullptr);
  llvm::Value* cast(llvm::Value* value, DType from, DType to);

 private:
  llvm::Value* is_less(llvm::Value* a, llvm::Value* b, bool or_equal = false);
  llvm::Value* on_floats(Op op, llvm::Value* a, llvm::Value* b);
  llvm::Value* remainder(llvm::Value* a, llvm::Value* b);
  llvm::Value* exponential(llvm::Value* x);
  llvm::Value* on_integers(Op op, bool has_sign, llvm::Value* a, llvm::Value* b);
  llvm::Value* divide(bool wants_remainder, bool has_sign, llvm::Value* a, llvm::Value* b);
  llvm::Value* safe_quotient(bool has_sign, llvm::Value* a, llvm::Value* b);
  llvm::Value* power(llvm::Value* base, llvm::Value* exponent);
  llvm::Value* truncate(llvm::Value* value, unsigned bits);
  llvm::Value* call_math(Op op, std::span<llvm::Value* const> operands, llvm::Value* active);
  llvm::Value* call(const std::string& name, llvm::ArrayRef<llvm::Value*> arguments);

  llvm::IRBuilder<>& ir_;
  const Target& target_;
};

}  // namespace tracefuse::detail::cpu
