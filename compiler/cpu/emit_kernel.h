#pragma once

#include "../lower/loop_ir.h"
#include "target.h"

namespace llvm {
class Module;
}

namespace tracefuse::detail::cpu {

/// Prints a kernel as a function of type `HostKernel`, with its lanes as explicit vectors.
void emit_kernel(const loop::Kernel& kernel, const Target& target, const std::string& name, llvm::Module& module);

}  // namespace tracefuse::detail::cpu
