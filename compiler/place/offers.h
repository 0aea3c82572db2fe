#pragma once

#include <vector>

#include "choices.h"

namespace tracefuse::detail {

/// Makes a call of each built-in op that a plug-in takes. It runs before the passes, which may dissolve such an op into
/// others. `declined` gets the decision for each one that was offered, and stays with a back end that compiles.
Module call_offered_ops(const Module& module, const Candidates& candidates, const SizeValues& known,
                        std::vector<Decision>& declined);

}  // namespace tracefuse::detail
