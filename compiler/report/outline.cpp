#include "outline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "../place/placement.h"

namespace tracefuse::detail {
namespace {

using Role = Outline::Role;

std::string label_of(const Module& module, NodeId id) {
  const Node& node = module[id];
  constexpr std::string_view argument = "argument ";
  if (node.op == Op::input && node.origin && node.origin->function.starts_with(argument))
    return node.origin->function.substr(argument.size());
  for (const Port& port : module.inputs) {
    if (node.op == Op::input && std::ranges::count(port.parts, id) > 0) return port.name;
  }
  if (const Scalar* value = node.fill()) return value->str();
  return has_reducer(node.op) ? fmt::format("{}.{}", node.name(), to_string(node.reducer)) : node.name();
}

Role role_of(const Site& site) {
  if (site.nplike->name() == "cpu") return Role::cpu;
  return site.nplike->name() == "cuda" ? Role::gpu : Role::other_backend;
}

/// Adds one module to an outline.
class Outliner {
 public:
  Outliner(Outline& outline, const Module& module, std::string heading)
      : outline_(outline), module_(module), heading_(std::move(heading)), scopes_(find_scopes(module)) {
    const std::vector<bool> is_used = module.reachable(module.results());
    const std::vector<std::optional<Device>> devices = input_devices(module);
    open(Role::arguments, "arguments");
    for (NodeId id = 0; id < module.size(); ++id) {
      if (module[id].op == Op::input && is_used[id]) add(id, devices[id].value_or(Device()));
    }
  }

  void add_traced() {
    open(Role::traced, "as traced");
    for (NodeId id = 0; id < module_.size(); ++id) {
      if (module_[id].op != Op::input) add(id, {});
    }
  }

  void add_region(const PlacedRegion& placed, std::vector<KernelListing> kernels) {
    const Site& site = placed.site;
    std::set<NodeId> in_loops;
    for (const KernelListing& kernel : kernels) {
      for (const KernelListing::Loop& loop : kernel.loops) in_loops.insert(loop.nodes.begin(), loop.nodes.end());
    }
    // Tables come before the kernels, and their results under new shapes after.
    const auto add_others = [&](bool are_tables) {
      open(role_of(site), title_of(placed) + (kernels.empty() ? "" : " · with no loop"));
      for (const NodeId id : placed.region.nodes) {
        if (!in_loops.contains(id) && (module_[id].is_table() && !kernels.empty()) == are_tables)
          add_placed(id, placed);
      }
    };
    add_others(true);
    for (std::size_t number = 0; number < kernels.size(); ++number)
      add_kernel(placed, number, std::move(kernels[number]));
    add_others(false);
  }

  void add_transfer(const PlacedTransfer& placed) {
    const auto& [id, from, to] = placed.transfer;
    const std::string title = fmt::format("transfer · {} to {}", from.str(), to.str());
    if (!outline_.groups.back().title.ends_with(title)) open(Role::transfer, title);
    const std::vector<std::size_t> source = find(id, from);
    positions_.erase({id, to});
    Outline::Item& item = add(id, to);
    item.node = {.op = Op::transfer, .operands = {id}, .type = module_.type(id), .device = to};
    item.label = "to " + to.str();
    item.operands = source;
    item.reason = explain(module_, placed);
    unlinked_.pop_back();
  }

  void add_jump(const PlacedJump& placed) {
    open(Role::control, "control");
    std::set<NodeId> nodes{placed.owner};
    for (const auto& [from, to] : placed.jump.moves) nodes.insert(to);
    for (const NodeId id : nodes) {
      if (!positions_.contains({id, placed.jump.device}))
        add(id, placed.jump.device).reason = describe(module_, placed);
    }
  }

  void finish() {
    drop_empty_group();
    for (const auto& [position, device] : unlinked_) {
      Outline::Item& item = outline_.items[position];
      for (const NodeId operand : item.node.operands)
        std::ranges::copy(find(operand, device), std::back_inserter(item.operands));
    }
    for (const Port& port : module_.outputs) {
      for (const NodeId part : std::set(port.parts.begin(), port.parts.end())) {
        for (const std::size_t position : find(part, port.type.device()))
          outline_.items[position].outputs.push_back(port.name);
      }
    }
  }

 private:
  [[nodiscard]] std::string title_of(const PlacedRegion& placed) const {
    int scope = 0;
    for (const NodeId id : placed.region.nodes) scope = std::max(scope, scopes_.of_node[id]);
    if (scope == 0) return placed.site.str();
    const NodeId owner = scopes_.all[scope].owner;
    return fmt::format("inside {} %{} · {}", info(module_[owner].op).name, owner, placed.site.str());
  }

  void drop_empty_group() {
    if (!outline_.groups.empty() && outline_.groups.back().bands.empty()) outline_.groups.pop_back();
  }

  Outline::Group& open(Role role, const std::string& title) {
    drop_empty_group();
    return outline_.groups.emplace_back(Outline::Group{role, heading_.empty() ? title : heading_ + " · " + title});
  }

  Outline::Item& add(NodeId id, Device device) {
    const auto [entry, is_new] = positions_.try_emplace({id, device}, outline_.items.size());
    if (is_new) {
      std::vector<Outline::Band>& bands = outline_.groups.back().bands;
      (bands.empty() ? bands.emplace_back() : bands.back()).items.push_back(entry->second);
      outline_.items.push_back({.id = id, .label = label_of(module_, id), .node = module_[id], .root = id});
      unlinked_.emplace_back(entry->second, device);
    }
    Outline::Item& item = outline_.items[entry->second];
    if (std::ranges::count(item.groups, outline_.groups.size() - 1) == 0)
      item.groups.push_back(outline_.groups.size() - 1);
    return item;
  }

  Outline::Item& add_placed(NodeId id, const PlacedRegion& placed) {
    Outline::Item& item = add(id, placed.site.device);
    const auto choice = placed.choices.find(id);
    item.reason = choice != placed.choices.end() ? explain(module_[id], choice->second)
                                                 : fmt::format("on {}, as it is used there", placed.site.str());
    return item;
  }

  void add_kernel(const PlacedRegion& placed, std::size_t number, KernelListing kernel) {
    Outline::Group& group =
        open(role_of(placed.site), fmt::format("{} · kernel pipeline{} · {}", title_of(placed), number, kernel.method));
    group.device = placed.site.device.str();
    for (const KernelListing::Loop& loop : kernel.loops) {
      const Origin* origin = module_[loop.roots.back().first].origin.get();
      group.bands.push_back({"loop over " + loop.domain, origin != nullptr ? origin->source : ""});
      for (const NodeId id : loop.nodes) {
        const bool is_new = !positions_.contains({id, placed.site.device});
        Outline::Item& item = add_placed(id, placed);
        if (is_new) item.root = loop.roots[0].first;
      }
      for (const auto& [root, storage] : loop.roots) add(root, placed.site.device).storage = storage;
    }
    group.kernel = std::move(kernel);
  }

  /// Its item on that device, or else on any, or none.
  [[nodiscard]] std::vector<std::size_t> find(NodeId id, Device device) const {
    auto found = positions_.find({id, device});
    if (found == positions_.end()) found = positions_.lower_bound({id, Device()});
    if (found == positions_.end() || found->first.first != id) return {};
    return {found->second};
  }

  Outline& outline_;
  const Module& module_;
  std::string heading_;
  Scopes scopes_;
  std::map<Copy, std::size_t> positions_;
  /// A loop's values name later ones, so operands are found last.
  std::vector<std::pair<std::size_t, Device>> unlinked_;
};

}  // namespace

// Their hues stay apart in the common kinds of colour blindness, and each group's title says the same in words.
Colours colours_of(Role role) {
  constexpr std::array<Colours, 7> all{{{"argument", "#5f6b7a", "#ffffff", "#f4f5f7"},
                                        {"traced", "#5f6b7a", "#ffffff", "#fafbfc"},
                                        {"cpu", "#1f66b8", "#e2eefc", "#f6faff"},
                                        {"cuda", "#1a7f5a", "#dcf3e8", "#f5fcf8"},
                                        {"other back end", "#8a4baf", "#f0e4f8", "#fbf8fd"},
                                        {"transfer", "#b85c00", "#ffe8cc", "#fff9f0"},
                                        {"control", "#6b6330", "#f5f1d8", "#fcfbf3"}}};
  return all.at(static_cast<std::size_t>(role));
}

Outline outline_of(const Graph& graph) {
  Outline outline;
  Outliner outliner(outline, graph.module(), {});
  outliner.add_traced();
  outliner.finish();
  return outline;
}

void add_placement(Outline& outline, const std::string& heading, const Placement& placement,
                   const std::function<std::vector<KernelListing>(std::size_t)>& kernels) {
  Outliner outliner(outline, *placement.module, heading);
  for (std::size_t i = 0; i < placement.steps.size(); ++i) {
    const auto& step = placement.steps[i];
    if (const auto* region = std::get_if<PlacedRegion>(&step)) outliner.add_region(*region, kernels(i));
    else if (const auto* transfer = std::get_if<PlacedTransfer>(&step)) outliner.add_transfer(*transfer);
    else outliner.add_jump(std::get<PlacedJump>(step));
  }
  outliner.finish();
}

}  // namespace tracefuse::detail
