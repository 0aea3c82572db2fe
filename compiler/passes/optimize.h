#pragma once

#include <functional>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

using PassObserver = std::function<void(const char* pass, const Module& after)>;

/// All the passes on the graph, in order. The result assumes that the guards hold and that sizes are as `known`.
Module optimize(const Module& module, const SizeValues& known, bool fast_math, const PassObserver& observe = {});

}  // namespace tracefuse::detail
