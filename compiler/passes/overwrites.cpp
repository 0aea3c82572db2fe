#include "overwrites.h"

#include <algorithm>
#include <ranges>

#include "updates.h"

namespace tracefuse::detail {
namespace {

// A stencil's boundaries, or the parts of a padded array, are then written in the pass that computes the rest.
constexpr int most_choices = 6;
constexpr std::int64_t guessed_symbol = 500;

bool only_spreads(Op op) { return op == Op::broadcast || op == Op::reshape || op == Op::restride; }

double guess(const Shape& shape) {
  double items = 1;
  for (const Size& size : shape) {
    SizeValues values;
    for (const std::string& name : size.symbols()) values[name] = guessed_symbol;
    items *= static_cast<double>(size.evaluate(values).value_or(0));
  }
  return items;
}

}  // namespace

Overwrites::Overwrites(const Region& region, Schedule& schedule, std::vector<bool>& is_root)
    : region_(region),
      module_(*region.module),
      schedule_(schedule),
      is_root_(is_root),
      users_(module_.size()),
      last_read_(module_.size()),
      choices_(module_.size()) {
  for (const NodeId id : std::views::reverse(region.nodes)) {
    const NodeId last = only_spreads(module_[id].op) && !region.escapes[id] ? last_read_[id] : id;
    for (const NodeId operand : module_[id].operands) {
      users_[operand].push_back(id);
      last_read_[operand] = std::max(last_read_[operand], last);
    }
  }
}

bool Overwrites::is_large(const Node& update) const {
  return 2 * guess(module_.type(update.operands[1]).shape) >= guess(update.type.shape);
}

NodeId Overwrites::base_of(NodeId update) const {
  NodeId base = module_[update].operands[0];
  while (!has_buffer(base) && module_[base].op == Op::reshape) {
    const NodeId source = module_[base].operands[0];
    if (module_[source].op == Op::input && !region_.layouts.at(source).is_packed()) break;
    base = source;
  }
  return base;
}

bool Overwrites::is_free_after(NodeId base, NodeId update) const {
  const bool is_ours = schedule_.is_stored[base] ? region_.last_uses.contains(base) : !schedule_.is_kept[base];
  return is_ours && last_read_[base] <= update;
}

// An item of the values may depend on the one that it replaces, and on no other of the base.
bool Overwrites::reads_elsewhere(NodeId update, std::size_t operand) const {
  const Node& own = module_[update];
  const NodeId base = base_of(update);
  const auto is_window = [&](NodeId id) {
    const Node& node = module_[id];
    if (id == own.operands[0]) return covers_base(module_, own);
    return node.op == Op::slice && node.operands[0] == own.operands[0] && node.sizes == own.sizes &&
           node.integers == own.integers;
  };
  std::set<std::pair<NodeId, bool>> seen;
  for (std::vector<std::pair<NodeId, bool>> pending{{own.operands[operand], own.operands.size() == 2}};
       !pending.empty();) {
    const auto [id, is_in_step] = pending.back();
    pending.pop_back();
    if (!seen.emplace(id, is_in_step).second || (is_in_step && is_window(id))) continue;
    if (id == base) return true;
    if (has_buffer(id)) continue;
    for (const NodeId each : module_[id].operands)
      pending.emplace_back(each, is_in_step && has(module_[id].op, property::elementwise));
  }
  return false;
}

void Overwrites::consider(NodeId update) {
  const Node& node = module_[update];
  if (node.op != Op::update || schedule_.methods[update] == Method::overwrite) return;
  const NodeId base = base_of(update);
  if (can_be_formula(module_, node)) {
    const bool large = is_large(node);
    choices_[update] = large || has_buffer(base) ? 1 : choices_[base] + 1;
    const bool can_take = has_buffer(base) && is_free_after(base, update);
    if (can_take ? large && reads_elsewhere(update, 1) : choices_[update] <= most_choices) return;
  }
  schedule_.methods[update] = Method::overwrite;
  is_root_[update] = true;
  if (!has_buffer(base)) is_root_[base] = true;
}

void Overwrites::clear_way(NodeId update) {
  const NodeId base = base_of(update);
  if (!is_free_after(base, update)) {
    schedule_.reads_own_base.insert(update);
    return;
  }
  const auto store = [&](NodeId id) {
    if (!has_buffer(id) && !has(module_[id].op, property::ragged)) is_root_[id] = true;
  };
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending = users_[base]; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id >= update || has_buffer(id) || !seen.insert(id).second) continue;
    if (last_read_[id] > update) store(id);
    else pending.insert(pending.end(), users_[id].begin(), users_[id].end());
  }
  for (std::size_t operand = 1; operand < module_[update].operands.size(); ++operand) {
    if (reads_elsewhere(update, operand)) store(module_[update].operands[operand]);
  }
  // What still reads it could not be stored.
  for (std::size_t operand = 1; operand < module_[update].operands.size(); ++operand) {
    if (reads_elsewhere(update, operand)) schedule_.reads_own_base.insert(update);
  }
}

}  // namespace tracefuse::detail
