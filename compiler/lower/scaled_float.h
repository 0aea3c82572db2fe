#pragma once

#include "builder.h"

// A lane that gets every large factor of a product would overflow, where the factors in their own order do not.
namespace tracefuse::detail {

/// A float64 times two to the power of an int64.
struct ScaledFloat {
  loop::Value mantissa = loop::none;
  loop::Value exponent = loop::none;
};

/// The result's mantissa is from 1 to 2 in magnitude, unless it is zero, infinite or NaN. That of `a` must be too, or
/// a product of one such for each lane.
ScaledFloat multiply(loop::Builder& builder, const ScaledFloat& a, loop::Value factor);
/// The nearest float64.
loop::Value unscaled(loop::Builder& builder, const ScaledFloat& number);

}  // namespace tracefuse::detail
