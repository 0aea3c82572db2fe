#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tracefuse/reducers.h"

// Statistics of dense arrays, with NumPy's meaning.
namespace tracefuse {

enum class QuantileMethod : std::uint8_t { linear, lower, higher, midpoint, nearest };

struct QuantileOptions {
  bool keepdims = false;
  /// As `nanquantile` and `nanmedian` do.
  bool skips_nan = false;
  QuantileMethod method = QuantileMethod::linear;
};

/// The axes of `q` come first.
[[nodiscard]] TypeTracer quantile(const Operand& x, const Operand& q, const Axes& axes = {},
                                  const QuantileOptions& options = {});
[[nodiscard]] TypeTracer median(const Operand& x, const Axes& axes = {}, const QuantileOptions& options = {});

/// The average, and the sum of the weights. They have the shape of `x`, or that of its `axes`.
[[nodiscard]] std::pair<TypeTracer, TypeTracer> average(const Operand& x, const Operand& weights, const Axes& axes = {},
                                                        bool keepdims = false);

/// Each row is a variable. The weights are NumPy's `fweights` and `aweights`.
[[nodiscard]] TypeTracer cov(const Operand& x, double ddof = 1,
                             const std::optional<TypeTracer>& frequencies = std::nullopt,
                             const std::optional<TypeTracer>& weights = std::nullopt);
[[nodiscard]] TypeTracer corrcoef(const Operand& x);

}  // namespace tracefuse
