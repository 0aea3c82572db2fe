#pragma once

#include <optional>
#include <vector>

#include "tracefuse/tracer.h"

// Finding things in dense arrays, with NumPy's meaning. `sort` and `argsort` are in reducers.h.
namespace tracefuse {

/// The positions along each axis.
[[nodiscard]] std::vector<TypeTracer> nonzero(const Operand& x);
/// The last key decides first.
[[nodiscard]] TypeTracer lexsort(const std::vector<Operand>& keys, int axis = -1);
[[nodiscard]] TypeTracer isin(const Operand& x, const Operand& among);

/// What is not used costs nothing.
struct Unique {
  /// Sorted.
  TypeTracer values;
  /// Where each first occurs.
  TypeTracer indices;
  /// For each item, its position in `values`.
  TypeTracer inverse_indices;
  TypeTracer counts;
};

/// Along an axis, the sizes of the others are guarded.
[[nodiscard]] Unique unique(const Operand& x, std::optional<int> axis = std::nullopt, bool equal_nan = true);

}  // namespace tracefuse
