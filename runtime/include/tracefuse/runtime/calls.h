#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tracefuse/runtime/dispatch.h"
#include "tracefuse/runtime/region.h"

// A graph's `call` nodes, which a back end may decline at placement and again on each run.
namespace tracefuse::detail {

/// Among the sets of types that the candidates of a node are ranked by, the position of the caller's own type.
constexpr std::size_t callers_type_set = 1;

/// The operands that a version gets.
std::span<const NodeId> arguments_of(const Node& node);

/// A call with no data, and -1 for each size that is not known. The node is a `call`, or an op that can be offered.
OpCall describe_call(const Module& module, NodeId id, Device device, const SizeValues& known = {});

/// Gives a back end's version of a call to `use`, or declines.
using FindImplementation =
    std::function<Refusal(const Candidate&, const std::function<Refusal(const Implementation&)>&)>;

/// For a region of one call and its results. Each run asks `candidates` in turn.
std::unique_ptr<Executable> make_call(const Region& region, std::vector<Candidate> candidates,
                                      std::vector<bool> is_callers, FindImplementation find);

}  // namespace tracefuse::detail
