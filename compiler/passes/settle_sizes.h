#pragma once

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Guards hold by the time a program runs, so sizes that they equate can share one symbol, which lets more
/// nodes fuse. Also gives symbols their `known` values, and drops the guards.
Module settle_sizes(const Module& module, const SizeValues& known);

}  // namespace tracefuse::detail
