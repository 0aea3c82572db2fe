#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// All the passes on the graph, in order. The result assumes that the guards hold and that sizes are as `known`.
Module optimize(const Module& module, const SizeValues& known, bool fast_math);

}  // namespace tracefuse::detail
