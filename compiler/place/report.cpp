// A placement as text.

#include <fmt/format.h>

#include <utility>

#include "placement.h"

namespace tracefuse::detail {
namespace {

std::string located(const Node& node, const std::string& text) {
  return node.origin ? node.origin->describe(text) : text;
}

// What became of the other candidates. Only a call may come to those that were not asked.
std::string others_text(const Decision& decision, bool is_call) {
  Decision others = decision;
  std::erase_if(others.outcomes, [&](const Outcome& each) {
    return each.verdict == Outcome::Verdict::chosen || (each.verdict == Outcome::Verdict::not_asked && !is_call);
  });
  return others.outcomes.empty() ? "" : fmt::format(" ({})", others.summary());
}

}  // namespace

std::string to_text(const Placement& placement) {
  const Module& module = *placement.module;
  // A transfer is a node with a number after the graph's own, and later lines on its device name it.
  std::map<std::pair<NodeId, Device>, NodeId> copies;
  const auto name = [&](NodeId id, Device device) {
    const auto found = copies.find({id, device});
    return found == copies.end() ? id : found->second;
  };
  std::string lines;
  const Origin* previous = nullptr;
  const auto add = [&](NodeId id, Node node, Device device, const std::string& comment) {
    for (NodeId& operand : node.operands) operand = name(operand, device);
    lines += source_comment(node.origin.get(), std::exchange(previous, node.origin.get()));
    lines += fmt::format("  %{}: {}{}\n", id, to_text(node), comment.empty() ? "" : "  # " + comment);
  };
  for (NodeId id = 0; id < module.size(); ++id) {
    if (module[id].op == Op::input) add(id, module[id], {}, "");
  }
  for (const auto& step : placement.steps) {
    if (const auto* placed = std::get_if<PlacedRegion>(&step)) {
      for (const NodeId id : placed->region.nodes) add(id, module[id], placed->site.device, placed->site.str());
      continue;
    }
    if (const auto* placed = std::get_if<PlacedJump>(&step)) {
      lines += fmt::format("  # {}\n", explain(module, *placed));
      continue;
    }
    const auto& [node, from, to] = std::get<PlacedTransfer>(step).transfer;
    const auto id = static_cast<NodeId>(module.size() + copies.size());
    add(id, {.op = Op::transfer, .operands = {node}, .type = module.type(node), .device = to}, from,
        "from " + from.str());
    copies[{node, to}] = id;
  }
  Module renamed = module;
  for (Port& port : renamed.outputs) {
    for (NodeId& part : port.parts) part = name(part, port.type.device());
  }
  return to_text(renamed, lines);
}

std::string explain(const Node& node, const Choice& choice) {
  return fmt::format("on {}{}, as {}", choice.site.str(), others_text(choice.decision, node.op == Op::call),
                     choice.reason);
}

std::string explain(const PlacedRegion& placed) {
  std::string text;
  for (const auto& [id, choice] : placed.choices) {
    const Node& node = (*placed.region.module)[id];
    text += fmt::format("%{}: {}\n", id, located(node, node.name() + " " + explain(node, choice)));
  }
  return text;
}

std::string describe(const Module& module, const PlacedJump& placed) {
  const bool is_loop = module[placed.owner].op == Op::loop;
  std::string text = is_loop ? "after the loop" : "at the end of an arm";
  if (placed.jump.condition && placed.jump.jumps_if) text = fmt::format("again while %{}", *placed.jump.condition);
  else if (placed.jump.condition)
    text = fmt::format("{} if %{}", is_loop ? "enter" : "the first arm", *placed.jump.condition);
  for (const auto& [from, to] : placed.jump.moves) text += fmt::format(", %{} = %{}", to, from);
  return fmt::format("on {}: {}", placed.jump.device.str(), text);
}

std::string explain(const Module& module, const PlacedJump& placed) {
  const Node& owner = module[placed.owner];
  return fmt::format("%{}: {}", placed.owner, located(owner, owner.name() + " " + describe(module, placed)));
}

std::string explain(const Module& module, const PlacedTransfer& placed) {
  const auto& [id, from, to] = placed.transfer;
  const Node& node = module[id];
  const std::string what = node.op == Op::input && node.origin ? node.origin->function : node.type.str();
  std::string purpose = "for a result";
  if (placed.reader)
    purpose =
        fmt::format("for %{} ({})", *placed.reader, located(module[*placed.reader], module[*placed.reader].name()));
  return fmt::format("transfer %{} ({}) from {} to {} {}{}", id, what, from.str(), to.str(), purpose,
                     placed.is_explicit ? ", as the function asks" : "");
}

}  // namespace tracefuse::detail
