#include "placement.h"

#include <fmt/format.h>

#include <ranges>

namespace tracefuse::detail {
namespace {

Choice choose(const Module& module, NodeId id, const std::vector<const Nplike*>& candidates) {
  Choice choice;
  for (const Nplike* nplike : candidates) {
    const auto refusal = nplike->refusal(module, id);
    if (!refusal) {
      choice.nplike = nplike;
      return choice;
    }
    choice.refusals.push_back(fmt::format("{} declined: {}", nplike->name(), refusal->reason));
  }
  module[id].fail(ErrorKind::unsupported, fmt::format("no backend takes this {} of {} ({})", info(module[id].op).name,
                                                      module.type(id).str(), fmt::join(choice.refusals, "; ")));
}

}  // namespace

Placement place(const std::shared_ptr<const Module>& module, const std::vector<const Nplike*>& candidates) {
  const std::vector<bool> live = module->reachable(module->results());
  Placement placement;
  for (NodeId id = 0; id < module->size(); ++id) {
    if (!live[id] || (*module)[id].op == Op::input) continue;
    const Choice& choice = placement.choices[id] = choose(*module, id, candidates);
    if (placement.regions.empty() || placement.regions.back().first != choice.nplike) {
      placement.regions.emplace_back(choice.nplike, Region{module});
    }
    placement.regions.back().second.nodes.push_back(id);
  }

  std::vector<bool> read_later(module->size());
  for (const Port& port : module->outputs) {
    for (const NodeId part : port.parts) read_later[module->storage(part)] = true;
  }
  for (auto& [nplike, region] : std::views::reverse(placement.regions)) {
    region.escapes = read_later;
    for (const NodeId id : region.nodes) {
      for (const NodeId operand : (*module)[id].operands) read_later[operand] = true;
    }
  }
  return placement;
}

}  // namespace tracefuse::detail
