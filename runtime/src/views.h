#pragma once

#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

/// What a view op makes of its operand's buffer, with no copy. Only a contiguous one can be reshaped freely.
Buffer strided_view(const Node& view, Buffer source, const Frame& frame);

/// Where a matrix starts, counted in row-major order along all but the last two axes.
void* matrix_address(const Buffer& stack, std::int64_t number);

}  // namespace tracefuse::detail
