#include "dead_code.h"

#include "rewriter.h"

namespace tracefuse::detail {

Module without_dead_code(const Module& module) {
  std::vector<NodeId> roots = module.results();
  for (const Port& port : module.inputs) roots.insert(roots.end(), port.parts.begin(), port.parts.end());
  for (const Guard& guard : module.guards) roots.push_back(guard.value);
  return Rewriter::rewrite(module, {.keep = module.reachable(roots)});
}

}  // namespace tracefuse::detail
