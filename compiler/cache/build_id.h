#pragma once

#include <string>

namespace tracefuse::detail {

/// Differs between any two builds of this library, LLVM included, so that none runs another's kernels.
const std::string& build_id();

}  // namespace tracefuse::detail
