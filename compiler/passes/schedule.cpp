#include "schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tracefuse::detail {

Size row_width(Shape shape, int block_axis) {
  shape.erase(shape.begin() + block_axis);
  return product(shape);
}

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
  fuse(region, schedule);
  plan_buffers(region, schedule);
  return schedule;
}

namespace {

KernelListing::Loop list_stage(const Module& module, const Schedule& schedule, const Stage& stage) {
  constexpr std::array places{"in registers", "in scratch", "joined in memory", "in memory"};
  std::vector<std::string> sizes(stage.domain.size());
  std::ranges::transform(stage.domain, sizes.begin(), dimension_text);
  KernelListing::Loop loop{fmt::format("[{}]", fmt::join(sizes, ", "))};
  for (const NodeId root : stage.roots) {
    const Home& home = schedule.homes.at(root);
    loop.roots.emplace_back(root,
                            home.is_accumulated ? "accumulated" : places.at(static_cast<std::size_t>(home.storage)));
  }
  std::set<NodeId> computed(stage.roots.begin(), stage.roots.end());
  for (std::vector<NodeId> pending = stage.roots; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (const NodeId operand : module[id].operands) {
      if (!schedule.is_stored[operand] && computed.insert(operand).second) pending.push_back(operand);
    }
  }
  loop.nodes.assign(computed.begin(), computed.end());
  return loop;
}

std::string method_text(const Pipeline& pipeline) {
  if (pipeline.method == Method::routine) return "as a routine";
  return fmt::format("{}{}", pipeline.method == Method::overwrite ? "in place, " : "",
                     pipeline.spans.empty() ? "one block" : "blocks of " + pipeline.spans[0].size.str());
}

}  // namespace

std::vector<KernelListing> list_pipelines(const Module& module, const Schedule& schedule) {
  std::vector<KernelListing> listings;
  for (const Pipeline& pipeline : schedule.pipelines) {
    KernelListing& listing = listings.emplace_back(KernelListing{method_text(pipeline)});
    for (const Stage& stage : pipeline.stages) listing.loops.push_back(list_stage(module, schedule, stage));
  }
  return listings;
}

std::string to_text(const Module& module, const Schedule& schedule) {
  const auto named = [&](NodeId id) { return fmt::format("%{} {}", id, info(module[id].op).name); };
  const std::vector<KernelListing> listings = list_pipelines(module, schedule);
  std::string text;
  for (std::size_t number = 0; number < listings.size(); ++number) {
    const KernelListing& listing = listings[number];
    if (schedule.pipelines[number].method == Method::routine) {
      text += fmt::format("pipeline {}: {}, {}\n", number, named(listing.loops[0].roots[0].first), listing.method);
      continue;
    }
    text += fmt::format("pipeline {}: {}\n", number, listing.method);
    for (const KernelListing::Loop& loop : listing.loops) {
      std::vector<std::string> roots(loop.roots.size());
      std::ranges::transform(loop.roots, roots.begin(),
                             [&](const auto& root) { return fmt::format("{} ({})", named(root.first), root.second); });
      text += fmt::format("  loop over {}: {}\n", loop.domain, fmt::join(roots, ", "));
    }
  }
  return text;
}

}  // namespace tracefuse::detail
