#include <algorithm>
#include <ranges>

#include "indices.h"
#include "overwrites.h"
#include "schedule.h"

namespace tracefuse::detail {
namespace {

// Costs are in vector additions. Up to this, computing a value again is cheaper than a store and a load.
constexpr int cheap_enough_to_repeat = 6;
constexpr int load_cost = 2;
// A reduction over this few items is unrolled into its user, which then vectorises across rows.
constexpr int most_unrolled_items = 16;
constexpr int most_unrolled_cost = 512;
// Rows that are surely no longer are sorted in a kernel, by counting.
constexpr std::int64_t longest_counted_row = 64;
// A list in each lane leaves about half of them idle, which a costlier formula would feel.
constexpr int most_cost_in_lanes = 10;
// Lowering recurses through what is not stored.
constexpr int deepest_expression = 200;

/// The loops and positions at which a node is wanted.
struct Demand {
  static constexpr int none = -1;
  int context = none;
  /// Whether some item would be computed more than once.
  bool repeats = false;
  /// The axis in which each of those loops knows the row of the item that it wants.
  std::optional<NodeId> known_rows{};

  void add(const Demand& other) {
    repeats = repeats || other.repeats || (context != none && context != other.context);
    known_rows = context == none || known_rows == other.known_rows ? other.known_rows : std::nullopt;
    context = other.context;
  }
};

/// What computing a node inside a reduction over lists would involve.
struct Work {
  /// Items that are neighbours within a list, but for a stored index would be gathered.
  bool walks_lists = false;
  /// Math that is too costly to run with most lanes off.
  bool is_heavy = false;
  /// Of arithmetic on the item's own columns and on values of its row. Anything else costs too much.
  int cost_in_lanes = 0;
};

class Chooser {
 public:
  Chooser(const Region& region, Schedule& schedule)
      : region_(region),
        module_(*region.module),
        schedule_(schedule),
        cost_(module_.size(), load_cost),
        depth_(module_.size()),
        is_root_(module_.size()),
        work_(module_.size()),
        demand_(module_.size()),
        overwrites_(region, schedule, is_root_) {}

  void run() {
    schedule_.is_stored.assign(module_.size(), true);
    for (const NodeId id : region_.nodes) schedule_.is_stored[id] = false;
    schedule_.loops_over_lists.resize(module_.size());
    schedule_.counts_by_running.resize(module_.size());
    schedule_.methods.resize(module_.size());
    choose_kept();
    for (const NodeId id : region_.nodes) measure(id);
    for (const NodeId id : std::views::reverse(region_.nodes)) pass_demand(id);
    for (const NodeId id : region_.nodes) overwrites_.consider(id);
    for (const NodeId id : region_.nodes) {
      if (schedule_.methods[id] == Method::overwrite) overwrites_.clear_way(id);
    }
    for (const NodeId id : region_.nodes) {
      if (!is_root_[id]) continue;
      schedule_.roots.push_back(id);
      schedule_.is_stored[id] = true;
    }
  }

 private:
  /// Whether an item's entry follows from its row, so that a loop which knows the row needs no buffer of them.
  [[nodiscard]] bool is_list_formula(const Node& node) const {
    if (is_filtered_rows(module_, node)) return !is_root_[node.operands[0]];
    return node.op == Op::parents || node.op == Op::members || node.op == Op::sliced_items;
  }

  // Finding a row takes a search, which a block that follows its lists can avoid.
  [[nodiscard]] bool needs_own_loop(const Node& formula, const Demand& demand, bool is_kept) const {
    return schedule_.machine.follows_lists && module_[formula.operands[0]].op != Op::regular &&
           (is_kept || demand.known_rows != formula.operands[0]);
  }

  // These would be held for all rows at once, and can outnumber the items by any factor.
  [[nodiscard]] bool is_too_large_to_store(const Node& node) const {
    const std::string* length = node.type.shape.empty() ? nullptr : node.type.rows().as_symbol();
    const auto maker = length != nullptr ? module_.maker(*length) : std::nullopt;
    if (schedule_.machine.follows_lists || !maker) return false;
    const Node& lists = module_[*maker];
    return lists.op == Op::combinations ||
           (lists.op == Op::slice_lists && module_[lists.operands[1]].op == Op::parents &&
            repeats_items(module_, lists.operands[1]));
  }

  void choose_kept() {
    schedule_.is_kept.resize(module_.size());
    for (const NodeId id : region_.nodes) {
      if (module_[id].is_table()) {
        schedule_.tables.push_back(id);
        schedule_.is_stored[id] = true;
      }
      if (!region_.escapes[id]) continue;
      const Node& node = module_[id];
      const bool is_alias = node.op == Op::reshape && !schedule_.is_stored[node.operands[0]] &&
                            module_[node.operands[0]].op != Op::reshape && obligations(module_, node).empty();
      if (is_alias) schedule_.aliases.emplace_back(id, node.operands[0]);
      schedule_.is_kept[is_alias ? node.operands[0] : id] = true;
    }
  }

  [[nodiscard]] std::int64_t reduced_items(const Node& node) const {
    std::int64_t items = 1;
    for (const std::int64_t axis : node.integers) {
      const std::int64_t size = module_.type(node.operands[0]).shape[axis].constant().value_or(most_unrolled_items + 1);
      if (size > most_unrolled_items || items * size > most_unrolled_items) return most_unrolled_items + 1;
      items *= size;
    }
    return items;
  }

  void measure(NodeId id) {
    const Node& node = module_[id];
    if (module_[id].is_table()) return;
    int cost = info(node.op).cost;
    for (const NodeId operand : node.operands) {
      cost += cost_[operand];
      depth_[id] = std::max(depth_[id], depth_[operand] + 1);
    }
    bool needs_loop = has(node.op, property::ragged) && !is_list_formula(node);
    if (is_list_formula(node)) cost = load_cost;
    schedule_.loops_over_lists[id] = needs_loop;
    schedule_.counts_by_running[id] = schedule_.machine.follows_lists && is_count(node) && !fuses_with_lists(node);
    if (node.op == Op::reduce) {
      cost *= static_cast<int>(reduced_items(node));
      needs_loop = reduced_items(node) > most_unrolled_items || cost > most_unrolled_cost;
    }
    is_root_[id] = needs_loop || schedule_.is_kept[id] || depth_[id] > (region_.tuning.fuses ? deepest_expression : 0);
    if (is_routine(node)) make_routine(id);
    overwrites_.consider(id);
    if (is_root_[id]) depth_[id] = 0;
    else work_[id] = work_of(node);
    // A single number is computed outside all loops.
    if (!is_root_[id]) cost_[id] = node.type.shape.empty() ? 0 : std::min(cost, most_unrolled_cost + 1);
  }

  [[nodiscard]] bool is_routine(const Node& node) const {
    if (node.op != Op::sort_lists) return node.op == Op::matmul;
    const Node& axis = module_[node.operands[0]];
    return !schedule_.machine.is_grid && axis.op == Op::regular &&
           item_size(module_.type(node.operands[1]).dtype) >= 4 &&
           axis.sizes[0].constant().value_or(longest_counted_row + 1) > longest_counted_row;
  }

  // A library reads its operands from memory, with any strides.
  void make_routine(NodeId id) {
    schedule_.methods[id] = Method::routine;
    schedule_.loops_over_lists[id] = false;
    is_root_[id] = true;
    for (NodeId operand : module_[id].operands) {
      const auto has_buffer = [&](NodeId each) { return is_root_[each] || schedule_.is_stored[each]; };
      while (!has_buffer(operand) && has(module_[operand].op, property::view)) {
        const NodeId source = module_[operand].operands[0];
        const bool is_packed = module_[source].op == Op::input
                                   ? region_.layouts.at(source).is_packed()
                                   : has_buffer(source) || !has(module_[source].op, property::view);
        if ((module_[operand].op == Op::reshape && !is_packed) || module_.type(source).shape.empty()) break;
        operand = source;
      }
      if (!has_buffer(operand)) is_root_[operand] = true;
    }
  }

  [[nodiscard]] bool is_count(const Node& node) const {
    if (node.op != Op::reduce_lists || finds_position(node.reducer)) return false;
    const Node& items = module_[node.operands[0]];
    return items.type.dtype == DType::bool_ ||
           (node.reducer == Reducer::sum && items.type.dtype == DType::int64 && items.op == Op::cast &&
            module_.type(items.operands[0]).dtype == DType::bool_);
  }

  [[nodiscard]] bool fuses_with_lists(const Node& reduction) const {
    const Work& work = work_[reduction.operands[0]];
    return !schedule_.machine.follows_lists || (work.walks_lists && !work.is_heavy);
  }

  [[nodiscard]] int cost_in_lanes(const Node& node) const {
    constexpr int too_much = most_cost_in_lanes + 1;
    if (is_same_everywhere(module_, node)) return 0;
    if (node.op == Op::gather) {
      const Node& index = module_[node.operands[1]];
      if (index.op == Op::match_lists) return work_[node.operands[0]].cost_in_lanes;
      return index.op == Op::parents && !is_filtered_rows(module_, index) ? 0 : too_much;
    }
    int cost = has(node.op, property::elementwise) ? info(node.op).cost : too_much;
    for (const NodeId operand : node.operands) cost += work_[operand].cost_in_lanes;
    return std::min(cost, too_much);
  }

  [[nodiscard]] Work work_of(const Node& node) const {
    Work work{node.op == Op::members || node.op == Op::sliced_items,
              has(node.op, property::libm) || node.op == Op::search, cost_in_lanes(node)};
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const Work& own = work_[node.operands[position]];
      const bool is_source = node.op == Op::gather && position == 0;
      if (is_source ? repeats_items(module_, node.operands[1]) : !reads_same_position(node, position)) continue;
      work.is_heavy = work.is_heavy || own.is_heavy;
      work.walks_lists =
          work.walks_lists || (own.walks_lists && (!is_source || module_[node.operands[1]].op == Op::match_lists));
    }
    return work;
  }

  static bool reads_same_position(const Node& node, std::size_t position) {
    if (has(node.op, property::elementwise) || node.op == Op::as_index) return true;
    if (node.op == Op::update) return position == 0;
    return position > 0 &&
           (node.op == Op::gather || node.op == Op::pick || node.op == Op::search || node.op == Op::local_index);
  }

  // Gathering from a stored column beats gathering each operand of even a cheap formula.
  [[nodiscard]] bool reads_repeatedly(NodeId id) const {
    const Node& node = module_[id];
    switch (node.op) {
      case Op::restride: return node.type.shape.size() > module_.type(node.operands[0]).shape.size();
      case Op::update: return schedule_.methods[id] == Method::fused && !overwrites_.is_large(node);
      case Op::broadcast: return product(module_.type(node.operands[0]).shape) != product(node.type.shape);
      case Op::reduce_lists:
        return !fuses_with_lists(node) && !is_count(node) && work_[node.operands[0]].cost_in_lanes > most_cost_in_lanes;
      case Op::sliced_items: return !schedule_.machine.follows_lists;
      case Op::gather: return repeats_items(module_, node.operands[1]);
      default: return false;
    }
  }

  /// The axis in which the row is known of the item that an index names.
  [[nodiscard]] std::optional<NodeId> rows_behind(NodeId index, std::optional<NodeId> known_rows,
                                                  const Patience& patience = {}) const {
    if (patience.is_spent()) return std::nullopt;
    const Node& node = module_[index];
    switch (node.op) {
      case Op::pick: return node.operands[0];
      case Op::gather:
        return rows_behind(node.operands[0], rows_behind(node.operands[1], known_rows, patience), patience);
      case Op::members:
      case Op::sliced_items:
      case Op::match_lists: return known_rows == node.operands[0] ? std::optional(node.operands[1]) : std::nullopt;
      default: return std::nullopt;
    }
  }

  void pass_demand(NodeId id) {
    const Node& node = module_[id];
    Demand demand = demand_[id];
    if (!is_root_[id] && demand.context == Demand::none) return;
    // A stored pick would forget its rows.
    const bool is_worth_storing = demand.repeats && cost_[id] > cheap_enough_to_repeat && node.op != Op::pick;
    if (is_worth_storing && !has(node.op, property::view) && !is_too_large_to_store(node)) is_root_[id] = true;
    if (is_list_formula(node) && needs_own_loop(node, demand, is_root_[id]))
      is_root_[id] = schedule_.loops_over_lists[id] = true;
    if (is_root_[id]) demand = {contexts_++, false};
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      Demand own = demand;
      if (!reads_same_position(node, position)) own = {contexts_++, demand.repeats || reads_repeatedly(id)};
      if (position == 0 && node.op == Op::gather) own.known_rows = rows_behind(node.operands[1], demand.known_rows);
      if (position == 0 && node.op == Op::reduce_lists && !schedule_.counts_by_running[id])
        own.known_rows = node.operands[1];
      demand_[operand].add(own);
      const bool is_read_by_item = (node.op == Op::search && position == 0) ||
                                   (node.op == Op::sort_lists && schedule_.loops_over_lists[id]) ||
                                   node.op == Op::scan_lists;
      if (is_read_by_item && !schedule_.is_stored[operand]) is_root_[operand] = true;
    }
  }

  const Region& region_;
  const Module& module_;
  Schedule& schedule_;
  /// Of computing a node from stored ones.
  std::vector<int> cost_;
  std::vector<int> depth_;
  std::vector<bool> is_root_;
  std::vector<Work> work_;
  std::vector<Demand> demand_;
  Overwrites overwrites_;
  int contexts_ = 0;
};

}  // namespace

void choose_stored_nodes(const Region& region, Schedule& schedule) { Chooser(region, schedule).run(); }

}  // namespace tracefuse::detail
