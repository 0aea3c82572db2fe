#include "matmul.h"

#include <algorithm>

#include "../views.h"
#include "geometry.h"

namespace tracefuse::detail {
namespace {

constexpr std::int64_t most_blocks = 1 << 20;

/// How many matrices in a row are evenly spaced in both stacks, and the axis that gives that spacing.
std::pair<std::int64_t, std::size_t> even_run(const Buffer& left, const Buffer& right) {
  std::int64_t matrices = 1;
  std::size_t inner = 0;
  for (std::size_t axis = left.shape.size() - 2; axis-- > 0;) {
    if (matrices == 1) inner = axis;
    const auto continues = [&](const Buffer& stack) { return stack.strides[axis] == stack.strides[inner] * matrices; };
    if (left.shape[axis] > 1 && (!continues(left) || !continues(right))) break;
    matrices *= left.shape[axis];
  }
  return {matrices, inner};
}

}  // namespace

void multiply_matrices(Gpu& gpu, const Buffer& left, const Buffer& right, const Buffer& product,
                       const std::function<void*()>& kernel) {
  if (product.count() == 0) return;
  const std::int64_t rows = product.shape.end()[-2];
  const std::int64_t columns = product.shape.back();
  const auto [matrices, inner] = even_run(left, right);
  for (std::int64_t first = 0; first < product.count() / (rows * columns); first += matrices) {
    const auto from_first = [&, axis = inner](const Buffer& stack) {
      const int item = item_size(stack.dtype);
      return StridedMatrices{matrix_address(stack, first), stack.strides[axis] / item, stack.strides.end()[-2] / item,
                             stack.strides.back() / item};
    };
    ProductLaunch launch{from_first(left), from_first(right), matrix_address(product, first), matrices, rows,
                         columns,          left.shape.back()};
    if (launch.depth > 0 && multiply_with_blas(gpu, product.dtype, launch)) continue;
    const std::int64_t tiles = matrices * divide_up(rows, product_tile) * divide_up(columns, product_tile);
    gpu.launch(kernel(), {std::min(tiles, most_blocks), block_threads}, &launch);
  }
}

}  // namespace tracefuse::detail
