// Cuts matrix products into tiles for the threads. The tiles depend on the sizes alone.

#include <algorithm>
#include <cstring>
#include <utility>

#include "../divide_up.h"
#include "../views.h"
#include "routines.h"
#include "tile_product.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

// Eigen packs both operands for each tile, which costs little beside a product of this size.
constexpr std::int64_t tile_side = 384;
// A product with fewer tiles is cut along the summed axis too, if that is long.
constexpr std::int64_t wanted_tasks = 32;
constexpr std::int64_t least_depth = 4096;

/// An axis in equal parts of whole vectors.
struct Cuts {
  Cuts(std::int64_t whole, std::int64_t parts)
      : length(whole), step(divide_up(divide_up(whole, parts), 16) * 16), count(divide_up(whole, step)) {}
  [[nodiscard]] std::int64_t size(std::int64_t part) const { return std::min(step, length - (part * step)); }

  std::int64_t length;
  std::int64_t step;
  std::int64_t count;
};

template <class T>
auto best_tile_product() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return &avx512::multiply_tile<T>;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &avx2::multiply_tile<T>;
#endif
  return &baseline::multiply_tile<T>;
}

template <class T>
MatrixView<T> tile_of(const Buffer& stack, std::int64_t number, const Cuts& rows, std::int64_t row, const Cuts& columns,
                      std::int64_t column) {
  const auto stride = [&](int from_end) { return stack.strides.end()[-from_end] / item_size(stack.dtype); };
  T* const first = static_cast<T*>(matrix_address(stack, number));
  return {first + (row * rows.step * stride(2)) + (column * columns.step * stride(1)), rows.size(row),
          columns.size(column), stride(2), stride(1)};
}

template <class T>
void multiply(const Buffer& left, const Buffer& right, const Buffer& product) {
  const std::int64_t height = product.shape.end()[-2];
  const std::int64_t width = product.shape.back();
  const std::int64_t matrices = product.count() / (height * width);
  const Cuts rows(height, divide_up(height, tile_side));
  const Cuts columns(width, divide_up(width, 2 * tile_side));
  const std::int64_t tiles = matrices * rows.count * columns.count;
  const Cuts depths(left.shape.back(),
                    std::clamp<std::int64_t>(left.shape.back() / least_depth, 1, divide_up(wanted_tasks, tiles)));
  std::vector<Buffer> sums{product};
  while (std::ssize(sums) < depths.count) sums.push_back(Buffer::allocate(product.dtype, product.shape));

  const auto multiply_tile = best_tile_product<T>();
  run_tasks(tiles * depths.count, [&](std::int64_t task) {
    const auto next = [&](const Cuts& cuts) { return std::exchange(task, task / cuts.count) % cuts.count; };
    const std::int64_t column = next(columns);
    const std::int64_t row = next(rows);
    const std::int64_t depth = next(depths);
    multiply_tile(tile_of<const T>(left, task, rows, row, depths, depth),
                  tile_of<const T>(right, task, depths, depth, columns, column),
                  tile_of<T>(sums[depth], task, rows, row, columns, column));
  });
  T* const total = static_cast<T*>(product.data);
  for (const Buffer& part : std::span(sums).subspan(1))
    std::transform(total, total + product.count(), static_cast<const T*>(part.data), total, std::plus());
}

}  // namespace

void multiply_matrices(const Buffer& left, const Buffer& right, const Buffer& product) {
  if (left.count() == 0 || product.count() == 0)
    std::memset(product.data, 0, product.count() * item_size(product.dtype));
  else if (product.dtype == DType::float32) multiply<float>(left, right, product);
  else multiply<double>(left, right, product);
}

}  // namespace tracefuse::detail
