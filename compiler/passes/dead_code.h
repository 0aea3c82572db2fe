#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Drops the nodes that no port or guard depends on, and any data error that only they would raise.
Module without_dead_code(const Module& module);

}  // namespace tracefuse::detail
