#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Evaluates what depends on constants alone.
Module fold_constants(const Module& module);

}  // namespace tracefuse::detail
