#pragma once

#include <string>

#include "../lower/loop_ir.h"
#include "target.h"

// A kernel through LLVM, as one function called `name`.
namespace tracefuse::detail::cpu {

std::string object_code(const loop::Kernel& kernel, const Target& target, const std::string& name);
std::string llvm_text(const loop::Kernel& kernel, const Target& target, const std::string& name);
std::string assembly_text(const loop::Kernel& kernel, const Target& target, const std::string& name);

}  // namespace tracefuse::detail::cpu
