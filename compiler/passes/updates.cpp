#include "updates.h"

#include <algorithm>

#include "indices.h"
#include "rewriter.h"

namespace tracefuse::detail {
namespace {

NodeId before_reshapes(const Module& module, NodeId id) {
  while (module[id].op == Op::reshape) id = module[id].operands[0];
  return id;
}

bool is_updated_from(const Module& module, NodeId id, NodeId input) {
  id = before_reshapes(module, id);
  while (module[id].op == Op::update) id = before_reshapes(module, module[id].operands[0]);
  return id == input;
}

Node whole_update(const Module& module, NodeId base, NodeId values) {
  const std::size_t rank = module.type(base).shape.size();
  return {.op = Op::update,
          .operands = {base, values},
          .integers = std::vector<std::int64_t>(rank, 1),
          .sizes = std::vector<Size>(rank),
          .origin = module[values].origin};
}

// The latest comes first, since it may read the earlier ones' old items, and not the other way.
void write_in_place(Module& module, const std::set<std::size_t>& writable) {
  std::vector<Port*> ports;
  for (Port& port : module.outputs) {
    if (port.target && writable.contains(*port.target)) ports.push_back(&port);
  }
  std::ranges::sort(ports, std::greater(), &Port::parts);
  for (Port* port : ports) {
    const NodeId input = module.inputs[*port->target].parts[0];
    if (!is_updated_from(module, port->parts[0], input))
      port->parts[0] = module.append(whole_update(module, input, port->parts[0]));
  }
}

}  // namespace

bool covers_axis(const Module& module, const Node& update, std::size_t axis) {
  return update.integers[axis] == 1 && update.sizes[axis] == 0 &&
         module.type(update.operands[1]).shape[axis] == module.type(update.operands[0]).shape[axis];
}

bool covers_base(const Module& module, const Node& update) {
  for (std::size_t axis = 0; axis < update.integers.size(); ++axis) {
    if (!covers_axis(module, update, axis)) return false;
  }
  return true;
}

bool can_be_formula(const Module& module, const Node& update) {
  return std::ranges::all_of(update.integers, [](std::int64_t step) { return step == 1; }) &&
         !covers_base(module, update);
}

std::optional<int> ordered_axis(const Module& module, const Node& update) {
  if (update.operands.size() < 3) return std::nullopt;
  const Node& index = module[update.operands[2]];
  if (index.type.rows() == 1 || is_filtered_rows(module, index) || index.op == Op::sort_lists) return std::nullopt;
  return static_cast<int>(std::ranges::find(update.integers, 0) - update.integers.begin());
}

Module own_buffers(const Module& module, const std::set<std::size_t>& writable) {
  std::set<NodeId> owned;
  const auto rule = [&](Rewriter& rewriter, const Node& node) -> std::optional<NodeId> {
    const Module& result = rewriter.module();
    const auto is_this = [&](std::size_t input) { return module.inputs[input].parts[0] == rewriter.source(); };
    if (node.op == Op::input && std::ranges::any_of(writable, is_this)) owned.insert(result.size());
    Node changed = node;
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      const NodeId source = before_reshapes(result, operand);
      const bool is_passed_on =
          has(node.op, property::control) && (result[operand].op == Op::input || result[operand].is_table());
      const bool is_overwritten = node.op == Op::update && position == 0 && result[source].op == Op::input &&
                                  !owned.contains(source) && !can_be_formula(result, node);
      if (is_passed_on || is_overwritten)
        changed.operands[position] = rewriter.add({.op = Op::copy, .operands = {operand}});
    }
    return changed.operands == node.operands ? std::nullopt : std::optional(rewriter.add(std::move(changed)));
  };
  Module result = Rewriter::rewrite(module, {.rule = rule});
  write_in_place(result, writable);
  return result;
}

}  // namespace tracefuse::detail
