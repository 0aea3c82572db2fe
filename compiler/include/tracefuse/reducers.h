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
  /// Awkward's rules only: for mean, var and std.
  std::optional<TypeTracer> weight{};
  /// What min and max start from.
  std::optional<Scalar> initial{};
  /// NumPy's rules only: the items that count.
  std::optional<TypeTracer> where{};
};

/// Applies the reducer that NumPy and Awkward give that name. One that starts with `nan` skips NaN.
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
TRACEFUSE_REDUCER(ptp, ptp)
TRACEFUSE_REDUCER(mean, mean)
TRACEFUSE_REDUCER(var, var)
TRACEFUSE_REDUCER(stddev, std)
// clang-format on

#undef TRACEFUSE_REDUCER

/// Of the innermost lists, as Awkward computes it: nothing is subtracted first.
[[nodiscard]] TypeTracer softmax(const Operand& x, int axis = -1, const ReduceOptions& options = {});
/// Along the innermost lists, or any axis of a dense array. With no axis, of all numbers in order. None is skipped.
[[nodiscard]] TypeTracer cumsum(const Operand& x, std::optional<int> axis = std::nullopt);
/// Of a dense array.
[[nodiscard]] TypeTracer cumprod(const Operand& x, std::optional<int> axis = std::nullopt);

/// The methods of the NumPy ufunc of that name, for dense arrays. `initial` is combined in first.
[[nodiscard]] TypeTracer ufunc_reduce(std::string_view name, const Operand& x, const Axes& axes = 0,
                                      const ReduceOptions& options = {},
                                      const std::optional<Operand>& initial = std::nullopt);
[[nodiscard]] TypeTracer ufunc_accumulate(std::string_view name, const Operand& x, std::optional<int> axis = 0,
                                          std::optional<DType> dtype = std::nullopt);
[[nodiscard]] TypeTracer ufunc_outer(std::string_view name, const Operand& a, const Operand& b);
/// Writes `target`. A position that `keys` name several times is combined as often.
void ufunc_at(std::string_view name, const TypeTracer& target, const std::vector<Key>& keys, const Operand& values);

/// Stable. NaN is the greatest under NumPy's rules. Under Awkward's it comes first, and None last, in both directions.
[[nodiscard]] TypeTracer sort(const Operand& x, int axis = -1, bool ascending = true);
[[nodiscard]] TypeTracer argsort(const Operand& x, int axis = -1, bool ascending = true);

}  // namespace tracefuse
