#include "short_lists.h"

#include <map>

#include "../passes/indices.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// The formula is compiled once for each item of a run.
constexpr std::size_t most_nodes = 24;
constexpr std::int64_t longest_in_first_round = 12;
constexpr std::int64_t fewest_worth_waiting_for = 4;
constexpr double usual_trips = 8;

}  // namespace

ShortLists::ShortLists(Context& context, NodeId axis, NodeId formula)
    : context_(context), builder_(context.builder), axis_(axis), formula_(formula) {
  if (context.machine.is_grid || !find_uses()) columns_.clear();
}

bool ShortLists::find_uses() {
  const Module& module = context_.module;
  const auto is_own = [&](NodeId index, Op op) { return module[index].op == op && module[index].operands[0] == axis_; };
  std::set<Use> seen;
  for (std::vector<Use> pending{{formula_, std::nullopt}}; !pending.empty();) {
    const auto [id, match] = pending.back();
    pending.pop_back();
    const Node& node = module[id];
    if (is_same_everywhere(module, node) || !seen.emplace(id, match).second) continue;
    if (seen.size() > most_nodes || node.type.is_index() || is_complex(node.type.dtype)) return false;
    if (context_.schedule.is_stored[id]) {
      if (!context_.has_adjacent_items(id)) return false;
      columns_.emplace(id, match);
    } else if (node.op == Op::gather && !match) {
      const NodeId index = node.operands[1];
      if (is_own(index, Op::match_lists) && context_.schedule.home(index) != nullptr)
        pending.emplace_back(node.operands[0], index);
      else if (is_own(index, Op::parents)) row_values_.insert(id);
      else return false;
    } else {
      if (!has(node.op, property::elementwise) || has(node.op, property::libm)) return false;
      for (const NodeId operand : node.operands) pending.emplace_back(operand, match);
    }
  }
  return true;
}

// A few longer lists would keep all lanes walking, so those get lanes of their own afterwards.
Appender ShortLists::in_lanes(int span, std::int64_t longest, const std::function<void(const Size&, Value)>& body) {
  rows_ = context_.bounds(span);
  const auto length_of = [&](const Size& row) { return context_.offset(axis_, row + 1) - context_.offset(axis_, row); };
  const bool has_two_rounds = reads_runs() && longest > longest_in_first_round;
  const Appender longer(builder_, context_.row_temporary(0, span));
  builder_.lanes(rows_.begin, rows_.end, usual_length, [&](const Size& row) {
    Value most = builder_.integer(longest);
    if (has_two_rounds) {
      const Value is_middling = builder_.both(builder_.less(longest_in_first_round, length_of(row)),
                                              builder_.less(length_of(row), longest + 1));
      const Value are_few =
          builder_.less(Builder::symbol(builder_.fold(Op::add, is_middling)), fewest_worth_waiting_for);
      most = builder_.select(are_few, builder_.integer(longest_in_first_round), most);
    }
    const Value is_longer = builder_.less(Builder::symbol(most), length_of(row));
    longer.append(is_longer, builder_.integer(row));
    body(row, builder_.cast(builder_.select(is_longer, builder_.integer(0), builder_.integer(length_of(row))),
                            DType::int32));
  });
  if (!has_two_rounds) return longer;
  const Appender middling(builder_, context_.row_temporary(1, span));
  const Appender too_long(builder_, longer.memory());
  builder_.lanes(0, longer.count(), context_.machine.lanes, [&](const Size& entry) {
    const Size row = longer[entry];
    const Value is_too_long = builder_.less(longest, length_of(row));
    middling.append(builder_.compute(Op::invert, {is_too_long}), builder_.integer(row));
    too_long.append(is_too_long, builder_.integer(row));
  });
  builder_.lanes(0, middling.count(), context_.machine.lanes, [&](const Size& entry) {
    const Size row = middling[entry];
    body(row, builder_.cast(builder_.integer(length_of(row)), DType::int32));
  });
  return too_long;
}

void ShortLists::walk(const Size& row, Value length, const Visit& visit) {
  const auto most = [&](Value value) {
    return Builder::symbol(builder_.cast(builder_.fold(Op::maximum, value), DType::int64));
  };
  const Size begin = context_.offset(axis_, row);
  const Size longest = most(length);
  std::map<NodeId, Value> repeated;
  for (const NodeId id : reads_runs() ? row_values_ : std::set<NodeId>())
    repeated[id] = Expressions(context_).value(context_.module[id].operands[0], {row});
  const auto visit_at = [&](const Size& position, std::optional<int> place_in_run) {
    const Value is_there =
        builder_.compute(Op::less, {builder_.cast(builder_.integer(position), DType::int32), length});
    Expressions expressions(context_, is_there);
    expressions.lists().remember(axis_, begin + position, row);
    for (const auto& [id, value] : repeated) expressions.remember(id, {begin + position}, value);
    if (place_in_run) {
      for (const auto& [column, match] : columns_) {
        const Size item = match ? expressions.position(*match, {begin + position}).at : begin + position;
        expressions.remember(column, {item}, context_.load_from_run(column, item - *place_in_run, *place_in_run));
      }
    }
    visit(expressions.value(formula_, {begin + position}), position, is_there);
  };

  Size done = 0;
  if (reads_runs() && builder_.is_varying(begin)) {
    // Every lane reads on to the longest list's length, which the last lists of a block have no room for.
    // Matched lists have as much room, since a block ends where they differ.
    const Size reach = most(builder_.integer(begin)) + longest + loop::run_length - 2;
    const Value has_room = builder_.less(reach, context_.offset(axis_, rows_.end));
    done = Builder::symbol(builder_.select(has_room, builder_.integer(longest), builder_.integer(0)));
    const auto visit_run = [&](const Size& first) {
      for (int place = 0; place < loop::run_length; ++place) visit_at(first + place, place);
    };
    builder_.serial(0, done, usual_trips / loop::run_length, visit_run, loop::run_length);
  }
  builder_.serial(done, longest, usual_trips, [&](const Size& position) { visit_at(position, {}); });
}

}  // namespace tracefuse::detail
