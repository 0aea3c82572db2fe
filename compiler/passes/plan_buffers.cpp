#include <algorithm>

#include "schedule.h"

namespace tracefuse::detail {
namespace {

/// The last pipeline, and the last stage of it, that reads a node.
using LastReads = std::map<NodeId, std::pair<int, int>>;

LastReads find_last_reads(const Module& module, const Schedule& schedule) {
  LastReads last;
  for (int pipeline = 0; pipeline < std::ssize(schedule.pipelines); ++pipeline) {
    const std::vector<Stage>& stages = schedule.pipelines[pipeline].stages;
    for (int stage = 0; stage < std::ssize(stages); ++stage) {
      for (const NodeId id : stages[stage].roots) last[id] = {pipeline, stage};
      for (const NodeId id : stages[stage].reads) {
        // Matching lists have their items in the same order, so that index is a formula.
        if (module[id].op != Op::match_lists) last[id] = {pipeline, stage};
      }
    }
  }
  return last;
}

Storage choose_storage(const Node& node, const Home& home, const Pipeline& pipeline, bool escapes, bool is_read_later) {
  if (home.is_accumulated || pipeline.method != Method::fused) return Storage::memory;
  if (escapes) {
    const bool is_relative = home.span != no_axis && pipeline.spans[home.span].block_relative;
    return node.type.is_axis() || is_relative || pipeline.relative_target(node.type) ? Storage::joined
                                                                                     : Storage::memory;
  }
  const bool bounds_a_span = node.type.is_axis() && node.op != Op::filter;
  return is_read_later || bounds_a_span ? Storage::scratch : Storage::registers;
}

void assign_slots(Pipeline& pipeline, Schedule& schedule, const LastReads& last) {
  // For each slot, the first stage that may take it again.
  std::vector<int> free_from;
  const int stages = static_cast<int>(pipeline.stages.size());
  for (int stage = 0; stage < stages; ++stage) {
    for (const NodeId root : pipeline.stages[stage].roots) {
      Home& home = schedule.homes.at(root);
      if (home.storage != Storage::scratch && home.storage != Storage::joined) continue;
      home.slot = static_cast<int>(std::ranges::find_if(free_from, [&](int from) { return from <= stage; }) -
                                   free_from.begin());
      free_from.resize(std::max<std::size_t>(free_from.size(), home.slot + 1));
      free_from[home.slot] = home.storage == Storage::joined ? stages : last.at(root).second + 1;
    }
  }
  pipeline.scratch_slots = static_cast<int>(free_from.size());
}

}  // namespace

void plan_buffers(const Region& region, Schedule& schedule) {
  const Module& module = *region.module;
  const LastReads last = find_last_reads(module, schedule);
  for (auto& [id, home] : schedule.homes) {
    const auto [pipeline, stage] = last.at(id);
    const bool escapes = schedule.is_kept[id] || pipeline > home.pipeline;
    home.storage = choose_storage(module[id], home, schedule.pipelines[home.pipeline], escapes, stage > home.stage);
    if (escapes && !schedule.is_kept[id]) schedule.pipelines[pipeline].released.push_back(id);
  }
  for (Pipeline& pipeline : schedule.pipelines) assign_slots(pipeline, schedule, last);
  // A region whose lists turn out too long starts again, and needs its operands as they were.
  const auto may_overload = [&](NodeId id) {
    return has(module[id].op, property::makes_size) && module[id].op != Op::filter;
  };
  if (schedule.machine.follows_lists && std::ranges::any_of(schedule.roots, may_overload)) return;
  for (const NodeId id : region.last_uses) {
    const auto read = last.find(id);
    if (read != last.end() && schedule.pipelines[read->second.first].method == Method::overwrite)
      schedule.pipelines[read->second.first].released.push_back(id);
  }
}

}  // namespace tracefuse::detail
