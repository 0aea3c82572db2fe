// A plug-in that takes matrix products to a BLAS, and declines small ones and those of integers.

#include <cblas.h>
#include <tracefuse/plugin.h>

#include <cstdint>
#include <cstdio>
#include <limits>
#include <string>
#include <string_view>

namespace {

constexpr std::int64_t shortest_side = 32;

/// A stack of `count` products, each of (rows, inner) with (inner, columns).
struct Sizes {
  explicit Sizes(const TracefuseCall& call) {
    const TracefuseArray& left = call.operands[0];
    rows = left.shape[left.ndim - 2];
    inner = left.shape[left.ndim - 1];
    columns = call.results[0].shape[left.ndim - 1];
    for (int axis = 0; axis < left.ndim - 2; ++axis) count *= left.shape[axis];
  }

  std::int64_t count = 1;
  std::int64_t rows;
  std::int64_t inner;
  std::int64_t columns;
};

std::int32_t decline(const TracefuseCall& call, const std::string& reason) {
  std::snprintf(call.reason, call.reason_capacity, "%s", reason.c_str());
  return tracefuse_will_not_handle;
}

// At placement a size may be -1, which says nothing yet.
std::int32_t accepts(const TracefuseCall* call) {
  const std::string dtype = call->operands[0].dtype;
  if (dtype != "float32" && dtype != "float64") return decline(*call, "a BLAS does not multiply " + dtype);
  const Sizes sizes(*call);
  for (const std::int64_t side : {sizes.rows, sizes.inner, sizes.columns}) {
    if (side >= 0 && side < shortest_side) return decline(*call, "a side of " + std::to_string(side) + " is too small");
    if (side > std::numeric_limits<int>::max()) return decline(*call, "a side does not fit in 32 bits");
  }
  return tracefuse_done;
}

template <class T, class Gemm>
void multiply(const TracefuseCall& call, Gemm gemm) {
  const auto [count, rows, inner, columns] = Sizes(call);
  for (std::int64_t matrix = 0; matrix < count; ++matrix) {
    const T* left = static_cast<const T*>(call.operands[0].data) + (matrix * rows * inner);
    const T* right = static_cast<const T*>(call.operands[1].data) + (matrix * inner * columns);
    T* product = static_cast<T*>(call.results[0].data) + (matrix * rows * columns);
    gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, inner, 1, left, inner, right, columns, 0, product,
         columns);
  }
}

std::int32_t run(const TracefuseCall* call) {
  if (call->operands[0].dtype == std::string_view("float32")) multiply<float>(*call, cblas_sgemm);
  else multiply<double>(*call, cblas_dgemm);
  return tracefuse_done;
}

}  // namespace

TRACEFUSE_EXPORT const TracefuseOp blas_matmul{TRACEFUSE_PLUGIN_VERSION, accepts, run};
