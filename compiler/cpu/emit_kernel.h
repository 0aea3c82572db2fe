#pragma once

#include "../lower/loop_ir.h"
#include "target.h"

namespace llvm {
class DISubprogram;
class Module;
}  // namespace llvm

namespace tracefuse::detail::cpu {

/// Prints a kernel as a function of type `HostKernel`, with its lanes as explicit vectors.
/// With a `scope`, the steps of each node of the graph have its line there: see node_marks.h.
void emit_kernel(const loop::Kernel& kernel, const Target& target, const std::string& name, llvm::Module& module,
                 llvm::DISubprogram* scope);

}  // namespace tracefuse::detail::cpu
