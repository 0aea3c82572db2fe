// Built once for each instruction set, with Eigen's namespace renamed so that the linker keeps the builds apart.

#include "tile_product.h"

#include <Eigen/Core>
#include <type_traits>

namespace tracefuse::detail::TRACEFUSE_INSTRUCTION_SET {
namespace {

template <class T, int Order>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Order>;

/// Calls `use` with the data, the outer stride and the storage order, after packing a matrix that has no such form.
template <class T, class Use>
void with_unit_stride(MatrixView<const T> view, Use use) {
  if (view.column_stride == 1 && view.row_stride > 0) {
    use(view.data, view.row_stride, std::integral_constant<int, Eigen::RowMajor>());
  } else if (view.row_stride == 1 && view.column_stride > 0) {
    use(view.data, view.column_stride, std::integral_constant<int, Eigen::ColMajor>());
  } else {
    Matrix<T, Eigen::RowMajor> packed(view.rows, view.columns);
    for (std::int64_t row = 0; row < view.rows; ++row) {
      for (std::int64_t column = 0; column < view.columns; ++column)
        packed(row, column) = view.data[(row * view.row_stride) + (column * view.column_stride)];
    }
    use(packed.data(), view.columns, std::integral_constant<int, Eigen::RowMajor>());
  }
}

template <class Plain, class T>
auto mapped(T* data, std::int64_t rows, std::int64_t columns, std::int64_t stride) {
  return Eigen::Map<Plain, Eigen::Unaligned, Eigen::OuterStride<>>(data, rows, columns, Eigen::OuterStride<>(stride));
}

}  // namespace

template <class T>
void multiply_tile(MatrixView<const T> left, MatrixView<const T> right, MatrixView<T> product) {
  with_unit_stride(left, [&](const T* a, std::int64_t a_stride, auto a_order) {
    with_unit_stride(right, [&](const T* b, std::int64_t b_stride, auto b_order) {
      mapped<Matrix<T, Eigen::RowMajor>>(product.data, product.rows, product.columns, product.row_stride).noalias() =
          mapped<const Matrix<T, a_order>>(a, left.rows, left.columns, a_stride) *
          mapped<const Matrix<T, b_order>>(b, right.rows, right.columns, b_stride);
    });
  });
}

template void multiply_tile(MatrixView<const float>, MatrixView<const float>, MatrixView<float>);
template void multiply_tile(MatrixView<const double>, MatrixView<const double>, MatrixView<double>);

}  // namespace tracefuse::detail::TRACEFUSE_INSTRUCTION_SET
