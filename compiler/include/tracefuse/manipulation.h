#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tracefuse/tracer.h"

// Joining, splitting and rearranging dense arrays, with NumPy's meaning. With no axis, the array is flattened first.
namespace tracefuse {

// Views.

[[nodiscard]] TypeTracer moveaxis(const Operand& x, int source, int destination);
[[nodiscard]] TypeTracer expand_dims(const Operand& x, int axis);
[[nodiscard]] TypeTracer flip(const Operand& x, int axis);
/// These two cannot be written.
[[nodiscard]] TypeTracer diagonal(const Operand& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
[[nodiscard]] TypeTracer sliding_window_view(const Operand& x, const Size& window, int axis = -1);
/// Into `sections` parts. Unless they must be `equal`, the first ones may be longer by one.
[[nodiscard]] std::vector<TypeTracer> split(const Operand& x, int sections, int axis = 0, bool equal = true);

// New arrays.

[[nodiscard]] TypeTracer concat(const std::vector<Operand>& arrays, std::optional<int> axis = 0);
[[nodiscard]] TypeTracer stack(const std::vector<Operand>& arrays, int axis = 0);
[[nodiscard]] TypeTracer roll(const Operand& x, const Size& shift, std::optional<int> axis = std::nullopt);
[[nodiscard]] TypeTracer tile(const Operand& x, const Shape& repeats);
[[nodiscard]] TypeTracer repeat(const Operand& x, const Size& repeats, std::optional<int> axis = std::nullopt);
[[nodiscard]] TypeTracer repeat(const Operand& x, const TypeTracer& repeats, std::optional<int> axis = std::nullopt);

enum class PadMode : std::uint8_t { constant, edge, wrap, reflect, symmetric };

/// `widths`, and for `constant` the `values`, have what goes before and after each axis. By default that is 0.
[[nodiscard]] TypeTracer pad(const Operand& x, const std::vector<std::pair<Size, Size>>& widths,
                             PadMode mode = PadMode::constant,
                             const std::vector<std::pair<Operand, Operand>>& values = {});

[[nodiscard]] TypeTracer take(const Operand& x, const Operand& positions, std::optional<int> axis = std::nullopt);
[[nodiscard]] TypeTracer take_along_axis(const Operand& x, const Operand& positions, std::optional<int> axis = -1);

}  // namespace tracefuse
