#pragma once

#include "tracefuse/runtime/buffer.h"

// What libraries compute on the host. Operands have any strides of whole items, and results are contiguous.
namespace tracefuse::detail {

/// Stacks of matrices with the same leading axes. The bits do not depend on the number of threads.
void multiply_matrices(const Buffer& left, const Buffer& right, const Buffer& product);

/// Gives the positions that sort each run of `length` signed keys, stably.
void sort_rows(const Buffer& keys, std::int64_t length, const Buffer& order);

}  // namespace tracefuse::detail
