#pragma once

#include "jit.h"

namespace tracefuse::detail::cpu {

/// Compiles a kernel unless an equal one was recently compiled for the same target.
/// Kernels name neither nodes nor sizes, so different programs, and repeated steps of one, share code.
CompiledKernel cached_kernel(const loop::Kernel& kernel, const Target& target);

}  // namespace tracefuse::detail::cpu
