// Liveness over the steps of a placed graph, which loops and branches connect by jumps.

#include <algorithm>
#include <iterator>
#include <utility>

#include "placement.h"

namespace tracefuse::detail {
namespace {

using Copies = std::set<Copy>;

struct Effects {
  Copies reads;
  Copies writes;
  std::vector<std::size_t> successors;
};

Effects effects_of(const Placement& placement, std::size_t position) {
  Effects effects{{}, {}, {position + 1}};
  const auto& step = placement.steps[position];
  if (const auto* placed = std::get_if<PlacedRegion>(&step)) {
    const Region& region = placed->region;
    for (const NodeId id : region.nodes) {
      if (region.escapes[id]) effects.writes.emplace(id, region.device);
      for (const NodeId operand : (*placement.module)[id].operands) {
        if (!placed->choices.contains(operand)) effects.reads.emplace(operand, region.device);
      }
    }
  } else if (const auto* moved = std::get_if<PlacedTransfer>(&step)) {
    effects.reads.emplace(moved->transfer.node, moved->transfer.from);
    effects.writes.emplace(moved->transfer.node, moved->transfer.to);
  } else {
    const Jump& jump = std::get<PlacedJump>(step).jump;
    for (const auto& [from, to] : jump.moves) {
      effects.reads.emplace(from, jump.device);
      effects.writes.emplace(to, jump.device);
    }
    if (jump.condition) effects.reads.emplace(*jump.condition, jump.device);
    else effects.successors.clear();
    effects.successors.push_back(jump.target);
  }
  return effects;
}

}  // namespace

void find_last_uses(Placement& placement, const std::set<std::size_t>& writable) {
  const Module& module = *placement.module;
  const std::size_t count = placement.steps.size();
  std::vector<Effects> effects;
  effects.reserve(count);
  for (std::size_t position = 0; position < count; ++position) effects.push_back(effects_of(placement, position));

  std::vector<Copies> live_before(count + 1);
  for (const Port& port : module.outputs) {
    for (const NodeId part : port.parts)
      live_before[count].emplace(returned_node(module, port, part), port.type.device());
  }
  const auto live_after = [&](std::size_t position) {
    Copies live;
    for (const std::size_t next : effects[position].successors)
      live.insert(live_before[next].begin(), live_before[next].end());
    return live;
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t position = count; position-- > 0;) {
      Copies live = effects[position].reads;
      std::ranges::set_difference(live_after(position), effects[position].writes, std::inserter(live, live.end()));
      has_changed = has_changed || live != live_before[position];
      live_before[position] = std::move(live);
    }
  }

  const auto is_borrowed = [&](NodeId id) {
    return module[id].op == Op::input &&
           std::ranges::none_of(writable, [&](std::size_t input) { return module.inputs[input].parts[0] == id; });
  };
  placement.released.resize(count);
  for (std::size_t position = 0; position < count; ++position) {
    const Copies live = live_after(position);
    Copies touched = effects[position].reads;
    touched.merge(effects[position].writes);
    for (const Copy& copy : touched) {
      if (live.contains(copy) || is_borrowed(copy.first)) continue;
      placement.released[position].push_back(copy);
      if (auto* placed = std::get_if<PlacedRegion>(&placement.steps[position]))
        placed->region.last_uses.insert(copy.first);
    }
  }
}

}  // namespace tracefuse::detail
