#pragma once

#include <memory>
#include <string>

#include "../lower/loop_ir.h"
#include "target.h"
#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail::cpu {

/// Machine code, which is unloaded when its last holder lets go.
struct CompiledKernel {
  HostKernel entry = nullptr;
  std::shared_ptr<void> code;
};

CompiledKernel compile_kernel(const loop::Kernel& kernel, const Target& target);
std::string llvm_text(const loop::Kernel& kernel, const Target& target, const std::string& name);
std::string assembly_text(const loop::Kernel& kernel, const Target& target, const std::string& name);

}  // namespace tracefuse::detail::cpu
