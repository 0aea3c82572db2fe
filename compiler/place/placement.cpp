#include "placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "uploads.h"

namespace tracefuse::detail {
namespace {

/// A node computed at one site.
struct Instance {
  Choice choice;
  /// Several only where the node floats.
  std::set<int> regions{};
  /// The instances that read it, directly or through a transfer, or need a size that it counts.
  std::vector<Copy> users{};
  bool is_exported = false;
};

/// A place in the order of work: a region, or a jump whose target is a slot.
struct Slot {
  Site site{};
  int scope = 0;
  std::optional<PlacedJump> jump{};
};

// Moving the operand of these costs no more than moving their result, and for a broadcast far less.
bool only_rearranges(Op op) { return op == Op::offsets || (has(op, property::view) && op != Op::slice); }

class Placer {
 public:
  explicit Placer(const Candidates& candidates) : candidates_(candidates) {}

  Placement run(const Module& source) && {
    follow_operands(source);
    if (!candidates_.is_pinned()) save_uploads();
    find_instances();
    find_users();
    scopes_ = find_scopes(*module_);
    arrange(0);
    sink_to_users();
    return build_steps();
  }

 private:
  // Copies the module less its transfers, and places each node that does not float.
  void follow_operands(const Module& source) {
    std::vector<std::optional<Device>> devices = input_devices(source);
    const std::vector<bool> live = source.reachable(source.results());
    const std::map<std::int64_t, std::optional<Device>> loop_devices = find_loop_devices(source);
    const std::vector<bool> is_callers = candidates_.find_callers_values(source);
    std::vector<NodeId> mapped(source.size());
    module_->inputs = source.inputs;
    module_->outputs = source.outputs;
    for (NodeId id = 0; id < source.size(); ++id) {
      Node node = source[id];
      for (NodeId& operand : node.operands) operand = mapped[operand];
      if (node.op == Op::transfer) {
        devices[id] = node.device;
        mapped[id] = node.operands[0];
        // A table belongs to the program, so a result cannot be the table itself.
        if ((*module_)[mapped[id]].is_table())
          mapped[id] = module_->append({.op = Op::copy, .operands = node.operands, .origin = node.origin});
        asked_.emplace(mapped[id], node.device);
        continue;
      }
      mapped[id] = module_->append(std::move(node));
      if (source[id].op != Op::input) devices[id] = prevailing_device(devices, source[id].operands);
      if (source[id].op == Op::carried && live[id]) devices[id] = loop_devices.at(source[id].integers[0]);
      if (source[id].op == Op::loop) devices[id] = devices[source[id].operands[1]];
      const bool can_float =
          only_rearranges(source[id].op) ||
          (!devices[id] && source[id].op != Op::call && !has(source[id].op, property::makes_size | property::control));
      if (source[id].op == Op::input || can_float || !live[id]) continue;
      if (is_result_of_call(mapped[id])) {
        fixed_[mapped[id]] = {fixed_.at((*module_)[mapped[id]].operands[0]).site, "its call runs there"};
        continue;
      }
      const Device wanted = devices[id].value_or(source.outputs.at(0).type.device());
      const Choice choice = candidates_.choose(*module_, mapped[id], wanted, reason_of(source[id], devices),
                                               flags_of(source[id].operands, is_callers));
      fixed_.emplace(mapped[id], choice);
      // The work after a call goes on where it was, wherever the call had to go.
      devices[id] = choice.site.call && !candidates_.is_pinned() ? wanted : choice.site.device;
    }
    for (auto* ports : {&module_->inputs, &module_->outputs}) {
      for (Port& port : *ports)
        std::ranges::transform(port.parts, port.parts.begin(), [&](NodeId id) { return mapped[id]; });
    }
    module_->arguments = source.arguments;
    module_->returns = source.returns;
  }

  [[nodiscard]] bool is_result_of_call(NodeId id) const {
    return (*module_)[id].op == Op::result && (*module_)[(*module_)[id].operands[0]].op == Op::call;
  }

  // What a loop carries stays on one device.
  static std::map<std::int64_t, std::optional<Device>> find_loop_devices(const Module& source) {
    const std::vector<std::optional<Device>> devices = node_devices(source);
    std::map<std::int64_t, std::optional<Device>> found;
    for (NodeId id = 0; id < source.size(); ++id) {
      if (source[id].op == Op::loop) found[source[source[id].operands[1]].integers[0]] = devices[id];
    }
    return found;
  }

  static std::string reason_of(const Node& node, const std::vector<std::optional<Device>>& devices) {
    std::set<Device> found;
    for (const NodeId operand : node.operands) {
      if (devices[operand]) found.insert(*devices[operand]);
    }
    if (found.empty()) return "the results go there";
    if (found.size() == 1) return fmt::format("its operands are on {}", found.begin()->str());
    return fmt::format("its operands are on {} and {}, and a GPU takes both", found.begin()->str(),
                       found.rbegin()->str());
  }

  void save_uploads() {
    std::vector<std::optional<Device>> devices = input_devices(*module_);
    for (const auto& [id, choice] : fixed_) devices[id] = choice.site.device;
    std::vector<bool> is_pinned(module_->size());
    for (const auto& [id, device] : asked_) is_pinned[id] = true;
    for (const auto& [id, gpu] : find_cheaper_on_gpu(*module_, devices, is_pinned)) {
      const Choice choice = candidates_.choose(*module_, id, gpu, "fewer arrays are transferred that way");
      if (choice.site.device == gpu) fixed_.at(id) = choice;
    }
  }

  // From the results backwards: each copy that is wanted is computed where it is, or comes by a transfer.
  void find_instances() {
    const Module& module = *module_;
    std::vector<std::set<Device>> wanted(module.size());
    std::vector<bool> is_counted(module.size());
    for (const Port& port : module.outputs) {
      for (const NodeId part : port.parts) returned_.emplace(returned_node(module, port, part), port.type.device());
      for (const std::string& name : port.type.symbols()) {
        if (const auto maker = module.maker(name)) is_counted[*maker] = true;
      }
    }
    for (const auto& [id, device] : returned_) wanted[id].insert(device);

    const std::vector<std::optional<Device>> inputs = input_devices(module);
    for (NodeId id = module.size(); id-- > 0;) {
      if (is_counted[id]) wanted[id].insert(fixed_.at(id).site.device);
      for (const Device device : wanted[id]) {
        if (module[id].op == Op::input) {
          const bool goes_by_value = !inputs[id] && !returned_.contains({id, device});
          if (const Device from = inputs[id].value_or(Device()); from != device && !goes_by_value)
            sources_[{id, device}] = from;
          continue;
        }
        const Device from = add_instance(id, device);
        if (from != device) sources_[{id, device}] = from;
        for (const NodeId dependency : module.dependencies(id)) {
          if (std::ranges::count(module[id].operands, dependency) == 0) is_counted[dependency] = true;
          else wanted[dependency].insert(from);
        }
        if (only_rearranges(module[id].op) && asked_.contains({id, from})) asked_.emplace(module[id].operands[0], from);
      }
    }
  }

  Device add_instance(NodeId id, Device wanted) {
    const auto fixed = fixed_.find(id);
    const Choice choice =
        fixed != fixed_.end() ? fixed->second : candidates_.choose(*module_, id, wanted, "it is used there");
    instances_.try_emplace({id, choice.site.device}, Instance{choice});
    return choice.site.device;
  }

  // Null for an input.
  Instance* producer(const Copy& copy) {
    const auto moved = sources_.find(copy);
    const auto found = instances_.find(moved == sources_.end() ? copy : Copy{copy.first, moved->second});
    return found == instances_.end() ? nullptr : &found->second;
  }

  Instance* dependency_of(const Copy& copy, NodeId dependency) {
    const auto fixed = fixed_.find(dependency);
    return producer({dependency, fixed != fixed_.end() ? fixed->second.site.device : copy.second});
  }

  // Independent work of one site gathers in one region, however the graph interleaves it with that of others.
  void arrange(int scope) {
    int first = static_cast<int>(slots_.size());
    for (auto& [copy, instance] : instances_) {
      const Op op = (*module_)[copy.first].op;
      const bool is_of_control = op == Op::carried || (op == Op::result && !is_result_of_call(copy.first));
      if (scopes_.of_node[copy.first] != scope || is_of_control) continue;
      if (op == Op::loop || op == Op::branch) {
        arrange_control(copy);
        first = static_cast<int>(slots_.size());
        continue;
      }
      int earliest = first;
      for (const NodeId dependency : module_->dependencies(copy.first)) {
        if (const Instance* earlier = dependency_of(copy, dependency); earlier != nullptr && !earlier->regions.empty())
          earliest = std::max(earliest, *earlier->regions.begin());
      }
      const auto found = std::ranges::find(slots_.begin() + earliest, slots_.end(), instance.choice.site, &Slot::site);
      instance.regions = {static_cast<int>(found - slots_.begin())};
      if (found == slots_.end()) slots_.push_back({instance.choice.site, scope});
    }
  }

  void arrange_control(const Copy& copy) {
    const auto& [id, device] = copy;
    const std::vector<NodeId>& operands = (*module_)[id].operands;
    const std::size_t count = operands.size() / 2;
    const int outer = scopes_.of_node[id];
    const int inner = static_cast<int>(
        std::ranges::find(scopes_.all.begin() + 1, scopes_.all.end(), id, &Scope::owner) - scopes_.all.begin());
    const auto add_jump = [&, owner = id, on = device](int scope, Jump jump) {
      jump.device = on;
      slots_.push_back({{}, scope, PlacedJump{std::move(jump), owner}});
      return slots_.size() - 1;
    };
    const auto aim_here = [&](std::size_t slot) { slots_[slot].jump->jump.target = slots_.size(); };
    const auto to_results = [&](std::size_t first) {
      Jump jump;
      for (const Copy& user : instances_.at(copy).users) {
        const Node& result = (*module_)[user.first];
        if (result.op == Op::result) jump.moves.emplace_back(operands[first + result.integers[0]], user.first);
      }
      return jump;
    };
    entries_[inner] = slots_.size();
    if ((*module_)[id].op == Op::loop) {
      Jump enter{.condition = (*module_)[operands[1]].operands[1], .jumps_if = false};
      Jump again{.condition = operands[0], .target = slots_.size() + 1};
      for (std::size_t position = 1; position <= count; ++position) {
        enter.moves.emplace_back((*module_)[operands[position]].operands[0], operands[position]);
        again.moves.emplace_back(operands[position + count], operands[position]);
        instances_.at({operands[position], device}).regions = {static_cast<int>(slots_.size())};
      }
      const std::size_t entry = add_jump(outer, enter);
      arrange(inner);
      add_jump(inner, again);
      aim_here(entry);
      aim_here(add_jump(outer, to_results(1)));
    } else {
      const std::size_t entry = entries_[inner + 1] = add_jump(outer, {.condition = operands[0], .jumps_if = false});
      arrange(inner);
      const std::size_t middle = add_jump(inner, to_results(1));
      aim_here(entry);
      arrange(inner + 1);
      aim_here(add_jump(inner + 1, to_results(1 + count)));
      aim_here(middle);
    }
    instances_.at(copy).regions = {static_cast<int>(slots_.size()) - 1};
    for (const Copy& user : instances_.at(copy).users) instances_.at(user).regions = instances_.at(copy).regions;
  }

  void find_users() {
    for (const Copy& copy : std::views::keys(instances_)) {
      for (const NodeId dependency : module_->dependencies(copy.first)) {
        if (Instance* earlier = dependency_of(copy, dependency)) earlier->users.push_back(copy);
      }
    }
    const auto export_copy = [&](const Copy& copy) {
      if (Instance* instance = producer(copy)) instance->is_exported = true;
    };
    std::ranges::for_each(returned_, export_copy);
    std::ranges::for_each(std::views::keys(sources_), export_copy);
  }

  // A formula that moves to the regions that use it fuses there, and needs no buffer.
  void sink_to_users() {
    for (auto& [copy, instance] : std::views::reverse(instances_)) {
      std::set<int> regions;
      for (const Copy& user : instance.users) regions.merge(std::set(instances_.at(user).regions));
      const Op op = (*module_)[copy.first].op;
      const bool floats = !fixed_.contains(copy.first);
      const bool is_formula = op == Op::gather || has(op, property::elementwise | property::view);
      const bool is_cheap = floats && (is_formula || (*module_)[copy.first].operands.empty());
      const auto is_open = [&, site = instance.choice.site, scope = scopes_.of_node[copy.first]](int region) {
        return slots_[region].site == site && (is_cheap || slots_[region].scope == scope);
      };
      if (!regions.empty() && !instance.is_exported && std::ranges::all_of(regions, is_open) && (floats || is_formula))
        instance.regions = floats ? regions : std::set{*regions.begin()};
      for (const Copy& user : instance.users) {
        const bool reads = std::ranges::count((*module_)[user.first].operands, copy.first) > 0;
        if (reads && !std::ranges::includes(instance.regions, instances_.at(user).regions)) instance.is_exported = true;
      }
    }
  }

  std::vector<PlacedRegion> fill_regions() {
    std::vector<PlacedRegion> regions(slots_.size());
    for (const auto& [copy, instance] : instances_) {
      for (const int number : instance.regions) {
        if (slots_[number].jump) continue;
        PlacedRegion& placed = regions[number];
        if (placed.choices.empty())
          placed = {slots_[number].site,
                    {.module = module_, .device = copy.second, .escapes = std::vector<bool>(module_->size())}};
        placed.region.nodes.push_back(copy.first);
        placed.region.escapes[copy.first] = instance.is_exported;
        placed.choices.emplace(copy.first, instance.choice);
      }
    }
    return regions;
  }

  // For each slot, and for the end. A value goes as late as it can, but not from within a scope that did not make it.
  std::vector<std::vector<PlacedTransfer>> transfers_before(const std::vector<PlacedRegion>& regions) {
    std::vector<std::vector<PlacedTransfer>> transfers(slots_.size() + 1);
    const auto fetch = [&](const Copy& copy, std::optional<NodeId> reader, std::size_t slot) {
      const auto moved = sources_.extract(copy);
      if (!moved) return;
      const int scope = (*module_)[copy.first].op == Op::input ? 0 : scopes_.of_node[copy.first];
      while (slot < slots_.size() && slots_[slot].scope != scope) slot = entries_.at(slots_[slot].scope);
      transfers[slot].push_back({{copy.first, moved.mapped(), copy.second}, reader, asked_.contains(copy)});
    };
    const std::vector<std::optional<Device>> inputs = input_devices(*module_);
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      for (const NodeId id : regions[slot].region.nodes) {
        for (const NodeId operand : (*module_)[id].operands) {
          if ((*module_)[operand].op != Op::input || inputs[operand])
            fetch({operand, regions[slot].site.device}, id, slot);
        }
      }
      if (!slots_[slot].jump) continue;
      const auto& [jump, owner] = *slots_[slot].jump;
      if (jump.condition) fetch({*jump.condition, jump.device}, owner, slot);
      for (const auto& [from, to] : jump.moves) fetch({from, jump.device}, owner, slot);
    }
    for (const Copy& copy : returned_) fetch(copy, std::nullopt, slots_.size());
    return transfers;
  }

  Placement build_steps() {
    std::vector<PlacedRegion> regions = fill_regions();
    const std::vector<std::vector<PlacedTransfer>> transfers = transfers_before(regions);
    Placement placement{module_, {}};
    std::vector<std::size_t> first_steps;
    for (std::size_t slot = 0; slot <= slots_.size(); ++slot) {
      first_steps.push_back(placement.steps.size());
      placement.steps.insert(placement.steps.end(), transfers[slot].begin(), transfers[slot].end());
      if (slot == slots_.size()) break;
      if (slots_[slot].jump) placement.steps.emplace_back(*slots_[slot].jump);
      else if (!regions[slot].choices.empty()) placement.steps.emplace_back(std::move(regions[slot]));
    }
    for (auto& step : placement.steps) {
      if (auto* placed = std::get_if<PlacedJump>(&step)) placed->jump.target = first_steps[placed->jump.target];
    }
    return placement;
  }

  const Candidates& candidates_;
  std::shared_ptr<Module> module_ = std::make_shared<Module>();
  /// The nodes that follow their operands. The others float to their users.
  std::map<NodeId, Choice> fixed_;
  std::set<Copy> asked_;
  std::set<Copy> returned_;
  std::map<Copy, Instance> instances_;
  /// For each copy that a transfer makes, the device that it comes from.
  std::map<Copy, Device> sources_;
  Scopes scopes_;
  std::vector<Slot> slots_;
  /// For each scope but the outermost, the slot of the jump that leads into it.
  std::map<int, std::size_t> entries_;
};

}  // namespace

Placement place(const Module& module, const Candidates& candidates) { return Placer(candidates).run(module); }

}  // namespace tracefuse::detail
