#pragma once

#include <llvm/IR/IRBuilder.h>

namespace tracefuse::detail::cpu {

/// The value of `usual` where `condition` holds and of `rare` elsewhere, computing only that one.
inline llvm::Value* branch(llvm::IRBuilder<>& ir, llvm::Value* condition, llvm::function_ref<llvm::Value*()> usual,
                           llvm::function_ref<llvm::Value*()> rare) {
  const auto new_block = [&](const char* name) {
    return llvm::BasicBlock::Create(ir.getContext(), name, ir.GetInsertBlock()->getParent());
  };
  llvm::BasicBlock* usual_block = new_block("usual");
  llvm::BasicBlock* rare_block = new_block("rare");
  llvm::BasicBlock* after = new_block("");
  ir.CreateCondBr(condition, usual_block, rare_block);
  const auto fill = [&](llvm::BasicBlock* block, llvm::function_ref<llvm::Value*()> make) {
    ir.SetInsertPoint(block);
    llvm::Value* value = make();
    ir.CreateBr(after);
    return std::pair(value, ir.GetInsertBlock());
  };
  const auto [usual_value, usual_end] = fill(usual_block, usual);
  const auto [rare_value, rare_end] = fill(rare_block, rare);
  ir.SetInsertPoint(after);
  llvm::PHINode* result = ir.CreatePHI(usual_value->getType(), 2);
  result->addIncoming(usual_value, usual_end);
  result->addIncoming(rare_value, rare_end);
  return result;
}

}  // namespace tracefuse::detail::cpu
