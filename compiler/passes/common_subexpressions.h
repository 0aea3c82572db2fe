#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Merges equal nodes. Tracing already does, but parsed text and other passes may leave some.
Module merge_common_subexpressions(const Module& module);

}  // namespace tracefuse::detail
