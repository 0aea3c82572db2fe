#pragma once

#include <memory>

#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {

/// Prints the loop IR as CUDA C++. NVRTC and the driver are loaded when a program first runs.
std::shared_ptr<const CompilingNplike> make_cuda_nplike();

}  // namespace tracefuse::detail
