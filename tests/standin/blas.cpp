// A stand-in for cuBLAS's batched products, by its documented rules: column-major matrices, multiplied on the host.
// It does not start unless a test lets it, so that other tests run our own kernel.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

extern "C" {
int cuMemcpyHtoDAsync_v2(std::uint64_t to, const void* from, std::size_t size, void* stream);
int cuMemcpyDtoHAsync_v2(void* to, std::uint64_t from, std::size_t size, void* stream);
int cuStreamSynchronize(void* stream);
}

namespace {

constexpr int success = 0;
constexpr int not_initialized = 1;
constexpr int invalid_value = 7;
constexpr int execution_failed = 13;

std::atomic<bool> starts = false;
std::atomic<int> products = 0;
std::atomic<int> handles = 0;
std::atomic<int> next_status = success;

struct Handle {
  void* stream = nullptr;
};

struct Stack {
  int is_transposed;
  std::uint64_t address;
  std::int64_t leading;
  std::int64_t stride;
};

/// One matrix as it enters the product, by columns. Empty if the driver refuses to read it.
template <class T>
std::vector<T> download(const Stack& stack, std::int64_t number, std::int64_t rows, std::int64_t columns,
                        void* stream) {
  const bool is_transposed = stack.is_transposed != 0;
  std::vector<T> matrix(rows * columns);
  std::vector<T> stored(is_transposed ? columns : rows);
  for (std::int64_t line = 0; line < (is_transposed ? rows : columns); ++line) {
    const std::uint64_t address = stack.address + (((number * stack.stride) + (line * stack.leading)) * sizeof(T));
    if (cuMemcpyDtoHAsync_v2(stored.data(), address, stored.size() * sizeof(T), stream) != success) return {};
    for (std::int64_t item = 0; item < std::ssize(stored); ++item)
      matrix[is_transposed ? (item * rows) + line : (line * rows) + item] = stored[item];
  }
  return matrix;
}

template <class T>
int multiply(const Handle& handle, std::int64_t m, std::int64_t n, std::int64_t k, T alpha, const Stack& a,
             const Stack& b, T beta, const Stack& c, std::int64_t count) {
  if (const int status = next_status.exchange(success); status != success) return status;
  if (std::min({m, n, k, count}) < 1 || a.leading < (a.is_transposed != 0 ? k : m) ||
      b.leading < (b.is_transposed != 0 ? n : k) || c.leading < m || beta != 0)
    return invalid_value;
  for (std::int64_t number = 0; number < count; ++number) {
    const std::vector<T> left = download<T>(a, number, m, k, handle.stream);
    const std::vector<T> right = download<T>(b, number, k, n, handle.stream);
    if (left.empty() || right.empty()) return execution_failed;
    for (std::int64_t column = 0; column < n; ++column) {
      std::vector<T> sums(m);
      for (std::int64_t step = 0; step < k; ++step) {
        for (std::int64_t row = 0; row < m; ++row)
          sums[row] += alpha * left[(step * m) + row] * right[(column * k) + step];
      }
      const std::uint64_t address = c.address + (((number * c.stride) + (column * c.leading)) * sizeof(T));
      if (cuMemcpyHtoDAsync_v2(address, sums.data(), m * sizeof(T), handle.stream) != success) return execution_failed;
    }
  }
  ++products;
  return cuStreamSynchronize(handle.stream) == success ? success : execution_failed;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cublasCreate_v2(void** handle) {
  if (!starts) return not_initialized;
  *handle = new Handle;
  ++handles;
  return success;
}

int cublasSetStream_v2(void* handle, void* stream) {
  static_cast<Handle*>(handle)->stream = stream;
  return starts ? success : not_initialized;
}

#define STANDIN_PRODUCT(name, T)                                                                                 \
  int name(void* handle, int transa, int transb, std::int64_t m, std::int64_t n, std::int64_t k, const T* alpha, \
           std::uint64_t a, std::int64_t lda, std::int64_t stride_a, std::uint64_t b, std::int64_t ldb,          \
           std::int64_t stride_b, const T* beta, std::uint64_t c, std::int64_t ldc, std::int64_t stride_c,       \
           std::int64_t count) {                                                                                 \
    return multiply(*static_cast<Handle*>(handle), m, n, k, *alpha, {transa, a, lda, stride_a},                  \
                    {transb, b, ldb, stride_b}, *beta, {0, c, ldc, stride_c}, count);                            \
  }
// NOLINTBEGIN(readability-identifier-naming)
STANDIN_PRODUCT(cublasSgemmStridedBatched_64, float)
STANDIN_PRODUCT(cublasDgemmStridedBatched_64, double)
// NOLINTEND(readability-identifier-naming)

void standin_blas_starts(int allowed) { starts = allowed != 0; }

void standin_blas_fails_once(int status) { next_status = status; }

int standin_blas_products() { return products; }

int standin_blas_handles() { return handles; }
}
#pragma GCC visibility pop
