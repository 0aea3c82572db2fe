#pragma once

#include <cstdint>

namespace tracefuse::detail {

/// Strides count items.
template <class T>
struct MatrixView {
  T* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Each is a build of tile_product.cpp. The product's rows are contiguous.
#define TRACEFUSE_DECLARE_TILE_PRODUCT(instruction_set)                                           \
  namespace instruction_set {                                                                     \
  template <class T>                                                                              \
  void multiply_tile(MatrixView<const T> left, MatrixView<const T> right, MatrixView<T> product); \
  }
TRACEFUSE_DECLARE_TILE_PRODUCT(baseline)
TRACEFUSE_DECLARE_TILE_PRODUCT(avx2)
TRACEFUSE_DECLARE_TILE_PRODUCT(avx512)
#undef TRACEFUSE_DECLARE_TILE_PRODUCT

}  // namespace tracefuse::detail
