#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Applies identities that keep every bit of every result. With `fast_math`, also divides by way of reciprocals.
Module simplify(const Module& module, bool fast_math);

}  // namespace tracefuse::detail
