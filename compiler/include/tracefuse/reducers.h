#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "tracefuse/tracer.h"

namespace tracefuse {

/// One axis, several, or by default all. Negative ones count from the innermost.
struct Axes {
  Axes() = default;
  Axes(int axis) : chosen(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : chosen(axes) {}
  Axes(std::vector<int> axes) : chosen(std::move(axes)) {}

  std::optional<std::vector<int>> chosen;
};

struct ReduceOptions {
  bool keepdims = false;
  /// Awkward's rules only: whether an empty list gives None. By default it does for min, max, argmin and argmax.
  std::optional<bool> mask_identity{};
  /// For var and std.
  double ddof = 0;
  /// The dtype to compute in and return, for sum, prod, mean, var and std.
  std::optional<DType> dtype{};
};

/// Applies the reducer that NumPy and Awkward give that name.
[[nodiscard]] TypeTracer reduce(std::string_view name, const Operand& x, const Axes& axes = {},
                                const ReduceOptions& options = {});

#define TRACEFUSE_REDUCER(function, name)                                           \
  [[nodiscard]] inline TypeTracer function(const Operand& x, const Axes& axes = {}, \
                                           const ReduceOptions& options = {}) {     \
    return reduce(#name, x, axes, options);                                         \
  }

// clang-format off
TRACEFUSE_REDUCER(sum, sum)
TRACEFUSE_REDUCER(prod, prod)
TRACEFUSE_REDUCER(min, min)
TRACEFUSE_REDUCER(max, max)
TRACEFUSE_REDUCER(argmin, argmin)
TRACEFUSE_REDUCER(argmax, argmax)
TRACEFUSE_REDUCER(any, any)
TRACEFUSE_REDUCER(all, all)
TRACEFUSE_REDUCER(count, count)
TRACEFUSE_REDUCER(count_nonzero, count_nonzero)
TRACEFUSE_REDUCER(mean, mean)
TRACEFUSE_REDUCER(var, var)
TRACEFUSE_REDUCER(stddev, std)
// clang-format on

#undef TRACEFUSE_REDUCER

}  // namespace tracefuse
