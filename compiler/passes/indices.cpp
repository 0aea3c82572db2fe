#include "indices.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace tracefuse::detail {
namespace {

const Node& unchecked(const Module& module, NodeId id) {
  while (module[id].op == Op::check) id = module[id].operands[0];
  return module[id];
}

// One of that sign, as its magnitude, and far from overflow.
std::optional<std::int64_t> small_constant(const Module& module, NodeId id, std::int64_t sign = 1) {
  const Scalar* value = unchecked(module, id).fill();
  if (value == nullptr || std::abs(value->as<double>()) > static_cast<double>(most_list_items)) return std::nullopt;
  const std::int64_t magnitude = value->as<std::int64_t>() * sign;
  return magnitude >= 0 ? std::optional(magnitude) : std::nullopt;
}

// For a position that is at least the length of its list at `rows`, less a constant.
std::optional<Reach> from_end(const Module& module, NodeId position, NodeId axis, NodeId rows) {
  while (unchecked(module, position).op == Op::maximum) position = unchecked(module, position).operands[0];
  const Node& node = unchecked(module, position);
  if (node.op != Op::add) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node* lengths = &module[node.operands[side]];
    if (lengths->op == Op::gather && lengths->operands[1] == rows) lengths = &module[lengths->operands[0]];
    else if (module[rows].op != Op::positions) continue;
    const auto items = small_constant(module, node.operands[1 - side], -1);
    if (items && lengths->op == Op::counts && lengths->operands[0] == axis) return Reach{*items, true};
  }
  return std::nullopt;
}

}  // namespace

bool is_same_everywhere(const Module& module, const Node& value) {
  return value.fill() != nullptr || (value.op == Op::broadcast && product(module.type(value.operands[0]).shape) == 1);
}

bool loses_doubtful_size(const Shape& from, const Shape& to) {
  return std::ranges::any_of(
      from, [&](const Size& size) { return !size.is_nonnegative() && std::ranges::count(to, size) == 0; });
}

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

bool repeats_items(const Module& module, NodeId index, const Patience& patience) {
  if (patience.is_spent()) return true;
  const Node& node = module[index];
  switch (node.op) {
    case Op::positions:
    case Op::broadcast:
    case Op::match_lists:
    case Op::sort_lists: return false;
    case Op::parents: return !is_filtered_rows(module, node);
    case Op::sliced_items: return repeats_items(module, node.operands[2], patience);
    case Op::pick: return repeats_items(module, node.operands[1], patience);
    case Op::gather:
      return repeats_items(module, node.operands[1], patience) || repeats_items(module, node.operands[0], patience);
    case Op::slice:
    case Op::conform: return repeats_items(module, node.operands[0], patience);
    default: return true;
  }
}

bool reorders_lists(const Module& module, NodeId index, NodeId axis, const Patience& patience) {
  if (patience.is_spent()) return false;
  const Node& node = module[index];
  if (node.op == Op::sort_lists) return node.operands[0] == axis;
  return node.op == Op::gather && reorders_lists(module, node.operands[0], axis, patience) &&
         reorders_lists(module, node.operands[1], axis, patience);
}

std::optional<Reach> reach_into_lists(const Module& module, NodeId index, NodeId axis, const Patience& patience) {
  if (patience.is_spent()) return std::nullopt;
  const auto after = [&](NodeId skipped, std::optional<std::int64_t> more) -> std::optional<Reach> {
    const auto constant = small_constant(module, skipped);
    return constant && more ? std::optional(Reach{*constant + *more}) : std::nullopt;
  };
  const Node& node = module[index];
  const std::vector<NodeId>& operands = node.operands;
  if (node.op == Op::pick && operands[0] == axis) {
    const auto reach = after(operands[2], 1);
    return reach ? reach : from_end(module, operands[2], axis, operands[1]);
  }
  if (node.op == Op::sliced_items && operands[1] == axis && module[operands[0]].op == Op::slice_lists) {
    const auto reach = after(operands[3], small_constant(module, module[operands[0]].operands[3]));
    return reach ? reach : from_end(module, operands[3], axis, operands[2]);
  }
  if (node.op != Op::gather) return std::nullopt;
  if (const auto reach = reach_into_lists(module, operands[0], axis, patience)) return reach;
  const Node& source = module[operands[0]];
  if (source.op != Op::sliced_items || source.operands[1] != axis) return std::nullopt;
  const auto inner = reach_into_lists(module, operands[1], source.operands[0], patience);
  return inner && !inner->from_end ? after(source.operands[3], inner->items) : std::nullopt;
}

}  // namespace tracefuse::detail
