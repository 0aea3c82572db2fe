#include "offers.h"

#include <algorithm>
#include <map>
#include <set>

#include "../passes/rewriter.h"
#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {

Module call_offered_ops(const Module& module, const Candidates& candidates, const SizeValues& known,
                        std::vector<Decision>& declined) {
  const std::vector<std::optional<Device>> devices = node_devices(module);
  const std::vector<bool> live = module.reachable(module.results());
  const std::vector<bool> is_callers = candidates.find_callers_values(module);
  std::map<Op, bool> is_offered;
  std::set<NodeId> taken;
  for (NodeId id = 0; id < module.size(); ++id) {
    const Node& node = module[id];
    if (!is_offered.contains(node.op)) is_offered[node.op] = candidates.is_offered(node.op);
    // Guards and sizes are computed from single numbers.
    if (!is_offered[node.op] || !live[id] || node.type.shape.empty()) continue;
    if (node.op != Op::matmul && !is_float(module.type(node.operands[0]).dtype)) continue;
    const Device device = devices[id].value_or(module.outputs.at(0).type.device());
    Choice choice = candidates.offer(module, id, device, flags_of(node.operands, is_callers), known);
    if (as_compiler(choice.site.nplike) == nullptr) taken.insert(id);
    else declined.push_back(std::move(choice.decision));
  }
  if (taken.empty()) return module;

  const auto rule = [&](Rewriter& rewriter, const Node& node) -> std::optional<NodeId> {
    if (taken.erase(rewriter.source()) == 0) return std::nullopt;
    const NodeId call = rewriter.add(Node::call({node.name()}, node.operands, {node.type}));
    return rewriter.add({.op = Op::result, .operands = {call}, .integers = {0}});
  };
  return Rewriter::rewrite(module, {.rule = rule});
}

}  // namespace tracefuse::detail
