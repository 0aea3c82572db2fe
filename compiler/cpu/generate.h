#pragma once

#include <string>

#include "../lower/loop_ir.h"
#include "target.h"

// A kernel through LLVM, as one function called `name`.
namespace tracefuse::detail::cpu {

/// A generous bound on what LLVM allocates for it. With less to spare, the functions below throw MemoryError.
std::size_t bytes_to_compile(const loop::Kernel& kernel);

std::string object_code(const loop::Kernel& kernel, const Target& target, const std::string& name);
std::string llvm_text(const loop::Kernel& kernel, const Target& target, const std::string& name);
std::string assembly_text(const loop::Kernel& kernel, const Target& target, const std::string& name);

}  // namespace tracefuse::detail::cpu
