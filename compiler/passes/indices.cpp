#include "indices.h"

#include <set>

namespace tracefuse::detail {
namespace {

// One that is not negative, and far from overflow.
std::optional<std::int64_t> small_constant(const Module& module, NodeId id) {
  while (module[id].op == Op::check) id = module[id].operands[0];
  const Scalar* value = module[id].fill();
  if (value == nullptr || value->as<std::int64_t>() < 0 || value->as<std::int64_t>() > most_list_items)
    return std::nullopt;
  return value->as<std::int64_t>();
}

}  // namespace

bool carries_check(const Module& module, NodeId index) {
  std::vector<NodeId> pending{index};
  std::set<NodeId> seen;
  while (!pending.empty()) {
    const Node& node = module[pending.back()];
    pending.pop_back();
    if (node.op == Op::match_lists || !obligations(module, node).empty()) return true;
    for (const NodeId operand : node.operands) {
      if (module.type(operand).is_index() && seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return false;
}

bool is_filtered_rows(const Module& module, const Node& index) {
  return index.op == Op::parents && module[index.operands[0]].op == Op::filter;
}

bool repeats_items(const Module& module, NodeId index) {
  const Node& node = module[index];
  switch (node.op) {
    case Op::positions:
    case Op::broadcast:
    case Op::match_lists:
    case Op::sort_lists: return false;
    case Op::parents: return !is_filtered_rows(module, node);
    case Op::sliced_items: return repeats_items(module, node.operands[2]);
    case Op::pick: return repeats_items(module, node.operands[1]);
    case Op::gather: return repeats_items(module, node.operands[1]) || repeats_items(module, node.operands[0]);
    case Op::slice:
    case Op::conform: return repeats_items(module, node.operands[0]);
    default: return true;
  }
}

bool reorders_lists(const Module& module, NodeId index, NodeId axis) {
  const Node& node = module[index];
  if (node.op == Op::sort_lists) return node.operands[0] == axis;
  return node.op == Op::gather && reorders_lists(module, node.operands[0], axis) &&
         reorders_lists(module, node.operands[1], axis);
}

std::optional<std::int64_t> reach_into_lists(const Module& module, NodeId index, NodeId axis) {
  const auto after = [&](NodeId skipped, std::optional<std::int64_t> more) -> std::optional<std::int64_t> {
    const auto constant = small_constant(module, skipped);
    return constant && more ? std::optional(*constant + *more) : std::nullopt;
  };
  const Node& node = module[index];
  if (node.op == Op::pick && node.operands[0] == axis) return after(node.operands[2], 1);
  if (node.op == Op::sliced_items && node.operands[1] == axis && module[node.operands[0]].op == Op::slice_lists)
    return after(node.operands[3], small_constant(module, module[node.operands[0]].operands[3]));
  if (node.op != Op::gather) return std::nullopt;
  const Node& source = module[node.operands[0]];
  if (const auto reach = reach_into_lists(module, node.operands[0], axis)) return reach;
  if (source.op != Op::sliced_items || source.operands[1] != axis) return std::nullopt;
  return after(source.operands[3], reach_into_lists(module, node.operands[1], source.operands[0]));
}

}  // namespace tracefuse::detail
