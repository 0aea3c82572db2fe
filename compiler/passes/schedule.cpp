#include "schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tracefuse::detail {

std::optional<int> find_span(const std::vector<Span>& spans, const Size& size) {
  const auto found = std::ranges::find(spans, size, &Span::size);
  return found == spans.end() ? std::nullopt : std::optional(static_cast<int>(found - spans.begin()));
}

std::optional<int> Pipeline::relative_target(const ValueType& type) const {
  const auto span = type.role == ValueType::Role::numbers ? std::nullopt : span_of(type.target);
  return span && spans[*span].block_relative ? span : std::nullopt;
}

const Home* Schedule::home(NodeId id) const {
  const auto found = homes.find(id);
  return found == homes.end() ? nullptr : &found->second;
}

NodeId Schedule::viewed_buffer(const Module& module, NodeId id) const {
  while (!is_stored[id]) id = module[id].operands[0];
  return id;
}

Schedule make_schedule(const Region& region, const Machine& machine) {
  Schedule schedule;
  schedule.machine = machine;
  choose_stored_nodes(region, schedule);
  fuse(*region.module, schedule);
  plan_buffers(region, schedule);
  return schedule;
}

std::string to_text(const Module& module, const Schedule& schedule) {
  constexpr std::array places{"in registers", "in scratch", "joined in memory", "in memory"};
  std::string text;
  int number = 0;
  for (const Pipeline& pipeline : schedule.pipelines) {
    if (pipeline.method == Method::routine) {
      const NodeId root = pipeline.stages[0].roots[0];
      text += fmt::format("pipeline {}: %{} {}, as a routine\n", number++, root, info(module[root].op).name);
      continue;
    }
    text += fmt::format("pipeline {}: {}{}\n", number++, pipeline.method == Method::overwrite ? "in place, " : "",
                        pipeline.spans.empty() ? "one block" : "blocks of " + pipeline.spans[0].size.str());
    for (const Stage& stage : pipeline.stages) {
      std::vector<std::string> roots;
      for (const NodeId root : stage.roots) {
        const Home& home = schedule.homes.at(root);
        roots.push_back(
            fmt::format("%{} {} ({})", root, info(module[root].op).name,
                        home.is_accumulated ? "accumulated" : places.at(static_cast<std::size_t>(home.storage))));
      }
      std::vector<std::string> sizes(stage.domain.size());
      std::ranges::transform(stage.domain, sizes.begin(), dimension_text);
      text += fmt::format("  loop over [{}]: {}\n", fmt::join(sizes, ", "), fmt::join(roots, ", "));
    }
  }
  return text;
}

}  // namespace tracefuse::detail
