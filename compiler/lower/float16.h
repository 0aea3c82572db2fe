#pragma once

#include "builder.h"

// Conversions of float16, which the loop IR holds as its bits. They use only what every target has.
namespace tracefuse::detail {

/// Gives a float32.
loop::Value from_float16(loop::Builder& builder, loop::Value bits);
/// Rounds any number to the nearest, and a tie to even.
loop::Value to_float16(loop::Builder& builder, loop::Value number);

}  // namespace tracefuse::detail
