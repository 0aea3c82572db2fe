#pragma once

#include <optional>
#include <vector>

#include "tracefuse/tracer.h"

// New dense arrays, with NumPy's meaning. `like` is any tracer: it only names the trace.
namespace tracefuse {

/// `value` broadcasts, and by default gives the dtype.
[[nodiscard]] TypeTracer full(const TypeTracer& like, const Shape& shape, const Operand& value,
                              std::optional<DType> dtype = std::nullopt);
[[nodiscard]] inline TypeTracer zeros(const TypeTracer& like, const Shape& shape, DType dtype = DType::float64) {
  return full(like, shape, 0, dtype);
}
[[nodiscard]] inline TypeTracer ones(const TypeTracer& like, const Shape& shape, DType dtype = DType::float64) {
  return full(like, shape, 1, dtype);
}
/// In row-major order, and sharing no writes with `x`.
[[nodiscard]] TypeTracer copy(const Operand& x);

/// NumPy's `ascontiguousarray`: a view or a copy, which only a write can tell apart.
[[nodiscard]] TypeTracer contiguous(const Operand& x);

/// `count` numbers. As in NumPy, the step is the difference of the first two in their dtype.
[[nodiscard]] TypeTracer arange(const TypeTracer& like, const Size& count, const Operand& start = 0,
                                const Operand& step = 1, std::optional<DType> dtype = std::nullopt);
/// The numbers, along a new first axis, and their step.
[[nodiscard]] std::pair<TypeTracer, TypeTracer> linspace(const TypeTracer& like, const Operand& start,
                                                         const Operand& stop, const Size& count = 50,
                                                         bool endpoint = true);
[[nodiscard]] TypeTracer eye(const TypeTracer& like, const Size& rows, const Size& columns, const Operand& k = 0,
                             DType dtype = DType::float64);
[[nodiscard]] TypeTracer tril(const Operand& x, const Operand& k = 0);
[[nodiscard]] TypeTracer triu(const Operand& x, const Operand& k = 0);
/// A matrix's diagonal, or the matrix with a vector as its diagonal.
[[nodiscard]] TypeTracer diag(const Operand& x, std::int64_t k = 0);
/// With `xy`, the first two axes are swapped.
[[nodiscard]] std::vector<TypeTracer> meshgrid(const std::vector<Operand>& vectors, bool xy = true,
                                               bool sparse = false);

/// An integer that array data decide, as a size. It raises if that turns out negative.
[[nodiscard]] Size as_size(const Operand& number);

}  // namespace tracefuse
