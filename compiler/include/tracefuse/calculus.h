#pragma once

#include <cstdint>
#include <optional>

#include "tracefuse/tracer.h"

// Differences, integrals, interpolation and filters of sampled functions, with NumPy's meaning. Operands are dense.
namespace tracefuse {

[[nodiscard]] TypeTracer diff(const Operand& x, int n = 1, int axis = -1);
/// `spacing` is one distance, or a coordinate for each position along the axis.
[[nodiscard]] TypeTracer gradient(const Operand& x, int axis, const Operand& spacing = 1.0, int edge_order = 1);
/// `spacing` is one distance, or coordinates.
[[nodiscard]] TypeTracer trapezoid(const Operand& y, const Operand& spacing = 1.0, int axis = -1);
[[nodiscard]] TypeTracer interp(const Operand& x, const Operand& known_x, const Operand& known_y,
                                const std::optional<Operand>& left = std::nullopt,
                                const std::optional<Operand>& right = std::nullopt);
/// The highest power's coefficient comes first. Their number is guarded.
[[nodiscard]] TypeTracer polyval(const Operand& coefficients, const Operand& x);

enum class Overlap : std::uint8_t { full, same, valid };

[[nodiscard]] TypeTracer convolve(const Operand& a, const Operand& v, Overlap mode = Overlap::full);
[[nodiscard]] TypeTracer correlate(const Operand& a, const Operand& v, Overlap mode = Overlap::valid);

}  // namespace tracefuse
