// Matrix products where cuBLAS is missing. Each thread keeps 4 x 4 sums, and the operands pass through shared memory.

constexpr int product_step = 16;
constexpr int sums_per_side = product_tile / product_step;

// Neighbouring threads read along whichever axis is contiguous. The extra column keeps them in different banks.
template <class T>
INLINE void stage_tile(T (&tile)[product_step][product_tile + 1], const T* first, int64 side_stride, int64 depth_stride,
                       int64 side, int64 depth) {
  for (int i = threadIdx.x; i < product_step * product_tile; i += block_threads) {
    const int k = depth_stride == 1 ? i % product_step : i / product_tile;
    const int j = depth_stride == 1 ? i / product_step : i % product_tile;
    tile[k][j] = k < depth && j < side ? first[j * side_stride + k * depth_stride] : T(0);
  }
}

template <class T>
INLINE void multiply_matrices(const ProductLaunch& launch) {
  __shared__ T left[product_step][product_tile + 1];
  __shared__ T right[product_step][product_tile + 1];
  const int64 down = (launch.rows + product_tile - 1) / product_tile;
  const int64 across = (launch.columns + product_tile - 1) / product_tile;
  const int x = threadIdx.x % product_step;
  const int y = threadIdx.x / product_step;
  for (int64 tile = blockIdx.x; tile < launch.matrices * down * across; tile += gridDim.x) {
    const int64 matrix = tile / (down * across);
    const int64 row = tile / across % down * product_tile;
    const int64 column = tile % across * product_tile;
    const T* a = (const T*)launch.left.data + matrix * launch.left.matrix_stride + row * launch.left.row_stride;
    const T* b =
        (const T*)launch.right.data + matrix * launch.right.matrix_stride + column * launch.right.column_stride;
    T sums[sums_per_side][sums_per_side] = {};
    for (int64 done = 0; done < launch.depth; done += product_step) {
      stage_tile(left, a + done * launch.left.column_stride, launch.left.row_stride, launch.left.column_stride,
                 launch.rows - row, launch.depth - done);
      stage_tile(right, b + done * launch.right.row_stride, launch.right.column_stride, launch.right.row_stride,
                 launch.columns - column, launch.depth - done);
      __syncthreads();
      for (int k = 0; k < product_step; ++k) {
#pragma unroll
        for (int i = 0; i < sums_per_side * sums_per_side; ++i) {
          T& sum = sums[i / sums_per_side][i % sums_per_side];
          sum = fma(left[k][y + i / sums_per_side * product_step], right[k][x + i % sums_per_side * product_step], sum);
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < sums_per_side * sums_per_side; ++i) {
      const int64 own_row = row + y + i / sums_per_side * product_step;
      const int64 own_column = column + x + i % sums_per_side * product_step;
      if (own_row < launch.rows && own_column < launch.columns)
        ((T*)launch.product)[(matrix * launch.rows + own_row) * launch.columns + own_column] =
            sums[i / sums_per_side][i % sums_per_side];
    }
  }
}
