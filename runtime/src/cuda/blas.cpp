// cuBLAS, loaded at run time. It takes column-major matrices, so it is asked for the transposed product.

#include <dlfcn.h>
#include <fmt/core.h>

#include <map>
#include <mutex>
#include <optional>

#include "matmul.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/cuda_libraries.h"

namespace tracefuse::detail {
namespace {

constexpr int success = 0;
constexpr int allocation_failed = 3;
constexpr int missing = -1;

// It is large, so a copy that the process has already is preferred to loading another.
void* open_blas() {
  void* loaded = dlopen("libcublas.so.13", RTLD_NOW | RTLD_NOLOAD);
  return loaded != nullptr ? loaded : open_cuda_library("cublas", "cublas");
}

template <class... Parameters>
int call(const char* name, Parameters... arguments) {
  static void* const library = open_blas();
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Parameters...)>(function)(arguments...) : missing;
}

/// Each thread has handles of its own, as NVIDIA advises. Destroying one waits for the GPU, so when its thread ends it
/// is kept for another.
class Handles {
 public:
  Handles() = default;
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() {
    const std::scoped_lock lock(idle().mutex);
    std::erase_if(own_, [](const auto& each) { return each.second == nullptr; });
    idle().handles.merge(own_);
  }

  /// Null where cuBLAS does not start.
  void* of(Gpu& gpu) {
    const auto [entry, is_new] = own_.try_emplace(&gpu);
    void*& handle = entry->second;
    if (!is_new) return handle;
    const std::scoped_lock lock(idle().mutex);
    if (const auto kept = idle().handles.extract(&gpu)) handle = kept.mapped();
    const bool exists = handle != nullptr || call("cublasCreate_v2", &handle) == success;
    if (!exists || call("cublasSetStream_v2", handle, gpu.stream()) != success) handle = nullptr;
    return handle;
  }

 private:
  struct Idle {
    std::mutex mutex;
    std::multimap<Gpu*, void*> handles;
  };

  static Idle& idle() {
    static Idle& instance = *new Idle;
    return instance;
  }

  std::map<Gpu*, void*> own_;
};

struct Operand {
  int is_transposed;
  std::int64_t leading;
};

std::optional<Operand> as_operand(const StridedMatrices& stack, std::int64_t rows, std::int64_t columns) {
  if (stack.matrix_stride < 0) return std::nullopt;
  if (stack.column_stride == 1 && stack.row_stride >= columns) return Operand{0, stack.row_stride};
  if (stack.row_stride == 1 && stack.column_stride >= rows) return Operand{1, stack.column_stride};
  return std::nullopt;
}

template <class T>
int multiply(const char* name, void* handle, const ProductLaunch& launch, Operand left, Operand right) {
  const T one = 1;
  const T zero = 0;
  return call(name, handle, right.is_transposed, left.is_transposed, launch.columns, launch.rows, launch.depth, &one,
              launch.right.data, right.leading, launch.right.matrix_stride, launch.left.data, left.leading,
              launch.left.matrix_stride, &zero, launch.product, launch.columns, launch.rows * launch.columns,
              launch.matrices);
}

}  // namespace

bool multiply_with_blas(Gpu& gpu, DType dtype, const ProductLaunch& launch) {
  const auto left = as_operand(launch.left, launch.rows, launch.depth);
  const auto right = as_operand(launch.right, launch.depth, launch.columns);
  int status = missing;
  return left && right && gpu.launch_by_library([&] {
    thread_local Handles handles;
    if (void* handle = handles.of(gpu)) {
      status = dtype == DType::float32
                   ? multiply<float>("cublasSgemmStridedBatched_64", handle, launch, *left, *right)
                   : multiply<double>("cublasDgemmStridedBatched_64", handle, launch, *left, *right);
    }
    if (status == allocation_failed) throw MemoryError("cuBLAS is out of memory");
    if (status > success) throw DeviceError(fmt::format("cuBLAS failed to multiply matrices, with status {}", status));
    return status == success;
  });
}

}  // namespace tracefuse::detail
