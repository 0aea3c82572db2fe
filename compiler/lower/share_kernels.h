#pragma once

#include "lower.h"

namespace tracefuse::detail {

/// The steps of an unrolled loop differ only in constants, such as a time or a row. Where several kernels do, those
/// constants become arguments, so that one compilation serves them all.
void share_kernels(std::vector<LoweredPipeline>& pipelines);

}  // namespace tracefuse::detail
