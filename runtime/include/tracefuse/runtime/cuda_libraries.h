#pragma once

#include <string>

namespace tracefuse::detail {

/// Opens `lib<stem>.so` of a CUDA version that the driver runs, from NVIDIA's wheels or a toolkit. Null if there is
/// none.
void* open_cuda_library(const std::string& stem, const std::string& cuda_12_wheel);

}  // namespace tracefuse::detail
