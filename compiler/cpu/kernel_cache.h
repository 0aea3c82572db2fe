#pragma once

#include "../lower/loop_ir.h"
#include "jit.h"
#include "target.h"

namespace tracefuse::detail::cpu {

/// Compiles, side by side, those kernels that have no equal for the same target in memory or on disk.
/// Kernels name neither nodes nor sizes, so different programs, and repeated steps of one, share code.
std::vector<CompiledKernel> cached_kernels(const std::vector<const loop::Kernel*>& kernels, const Target& target);

}  // namespace tracefuse::detail::cpu
