#pragma once

#include <cstddef>
#include <unordered_map>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// Appends nodes to one module, and returns the earlier node where an equal one exists.
class Interner {
 public:
  NodeId add(Module& module, Node node);

 private:
  std::unordered_multimap<std::size_t, NodeId> seen_;
};

}  // namespace tracefuse::detail
