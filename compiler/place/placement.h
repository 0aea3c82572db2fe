#pragma once

#include <map>
#include <string>
#include <vector>

#include "tracefuse/runtime/registry.h"

namespace tracefuse::detail {

/// The registry of this process, with the built-in nplikes in it.
Registry& registry();

struct Choice {
  const Nplike* nplike = nullptr;
  /// Each nplike that was asked before it, and why it declined.
  std::vector<std::string> refusals;
};

struct Placement {
  /// For each node that a call computes.
  std::map<NodeId, Choice> choices;
  /// In the order that they run.
  std::vector<std::pair<const Nplike*, Region>> regions;
};

/// Offers each node to the candidates in order. Throws UnsupportedError, with every reason, if all decline one.
Placement place(const std::shared_ptr<const Module>& module, const std::vector<const Nplike*>& candidates);

}  // namespace tracefuse::detail
