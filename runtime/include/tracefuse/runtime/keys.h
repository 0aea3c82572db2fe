#pragma once

#include <cstdint>
#include <optional>

#include "tracefuse/ir/size.h"

// The items of a subscript that tracers and lazy arrays share.
namespace tracefuse {

/// Python's `start:stop:step`.
struct Slice {
  std::optional<Size> start{};
  std::optional<Size> stop{};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis new_axis;
inline constexpr Ellipsis ellipsis;

}  // namespace tracefuse
