#pragma once

#include <memory>

#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {

/// Compiles with LLVM for this machine's processor. LLVM is set up only when the first kernel is compiled.
std::shared_ptr<const CompilingNplike> make_cpu_nplike();

}  // namespace tracefuse::detail
