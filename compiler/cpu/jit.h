#pragma once

#include <memory>
#include <string>

#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail::cpu {

/// Machine code, which is unloaded when its last holder lets go.
struct CompiledKernel {
  HostKernel entry = nullptr;
  std::string symbol;
  std::shared_ptr<void> code;
};

/// Links an object file into this process. With TRACEFUSE_SYMBOLS set, `perf` and gdb learn of it.
CompiledKernel load_kernel(const std::string& object, const std::string& symbol);

}  // namespace tracefuse::detail::cpu
