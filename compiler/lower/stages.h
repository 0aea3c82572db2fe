#pragma once

#include <map>
#include <string>

#include "context.h"

namespace tracefuse::detail {

/// For each accumulated root, the first of its partials in the plan.
using FirstPartials = std::map<NodeId, int>;

/// Loops over a dense domain, in the order that is guessed to be fastest.
void lower_dense_stage(Context& context, const Stage& stage, const FirstPartials& partials, const std::string& comment);
/// Merges each task's partial states of one accumulated root into its result.
void lower_merge(Context& context, NodeId root, int first_partial);
void lower_ragged_stage(Context& context, const Stage& stage, const std::string& comment);

/// A guess at a length that is not known until run time.
constexpr double usual_length = 512;

}  // namespace tracefuse::detail
