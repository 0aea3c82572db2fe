#pragma once

#include <string_view>
#include <vector>

#include "tracefuse/reducers.h"

// Products and norms of dense arrays, with NumPy's meaning.
namespace tracefuse {

[[nodiscard]] TypeTracer matmul(const Operand& a, const Operand& b);
[[nodiscard]] TypeTracer dot(const Operand& a, const Operand& b);
[[nodiscard]] TypeTracer tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                                   const std::vector<int>& b_axes);
/// Conjugates `a`.
[[nodiscard]] TypeTracer vecdot(const Operand& a, const Operand& b, int axis = -1);
[[nodiscard]] TypeTracer outer(const Operand& a, const Operand& b);
/// Of vectors of three, along the last axis.
[[nodiscard]] TypeTracer cross(const Operand& a, const Operand& b);
/// Contracts the operands in pairs, each time the two that give the fewest axes.
[[nodiscard]] TypeTracer einsum(std::string_view subscripts, const std::vector<Operand>& operands);

/// NumPy's `trace`.
[[nodiscard]] TypeTracer matrix_trace(const Operand& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
[[nodiscard]] TypeTracer vector_norm(const Operand& x, double order = 2, const Axes& axes = {}, bool keepdims = false);
/// The order is 1, -1 or an infinity. The Frobenius norm is the `vector_norm` of both axes.
[[nodiscard]] TypeTracer matrix_norm(const Operand& x, double order, int row_axis = -2, int column_axis = -1,
                                     bool keepdims = false);

}  // namespace tracefuse
