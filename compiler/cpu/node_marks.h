#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <string_view>

// Shows a reader which node of the graph each instruction comes from. Nodes pass through LLVM as line numbers, which
// change no code, and come out as comments.
namespace tracefuse::detail::cpu {

llvm::DISubprogram* make_scope(llvm::Module& module, const std::string& function);
/// For the instructions that follow. Does nothing with no scope.
void mark_node(llvm::IRBuilder<>& ir, llvm::DISubprogram* scope, int node);

/// Removes the line numbers from the module.
std::string marked_text(llvm::Module& module);
std::string marked_assembly(std::string_view assembly, std::string_view comment_start);

}  // namespace tracefuse::detail::cpu
