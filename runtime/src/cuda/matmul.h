#pragma once

#include <functional>

#include "gpu.h"
#include "tracefuse/runtime/buffer.h"
#include "tracefuse/runtime/kernel_abi.h"

namespace tracefuse::detail {

/// Queues the product of stacks of matrices: with cuBLAS if it takes them, and otherwise with our own `kernel`.
void multiply_matrices(Gpu& gpu, const Buffer& left, const Buffer& right, const Buffer& product,
                       const std::function<void*()>& kernel);

/// False, with nothing queued, where cuBLAS cannot be loaded or does not take these strides.
bool multiply_with_blas(Gpu& gpu, DType dtype, const ProductLaunch& launch);

}  // namespace tracefuse::detail
