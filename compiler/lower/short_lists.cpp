#include "short_lists.h"

#include "../passes/indices.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// The formula is compiled once for each item of a run.
constexpr std::size_t most_nodes = 24;
constexpr double usual_trips = 8;

}  // namespace

ShortLists::ShortLists(Context& context, NodeId axis, NodeId formula)
    : context_(context), builder_(context.builder), axis_(axis), formula_(formula), columns_(find_columns()) {}

std::set<ShortLists::Use> ShortLists::find_columns() const {
  if (context_.machine.is_grid) return {};
  const Module& module = context_.module;
  const auto is_own = [&](NodeId index, Op op) { return module[index].op == op && module[index].operands[0] == axis_; };
  std::set<Use> columns;
  std::set<Use> seen;
  for (std::vector<Use> pending{{formula_, std::nullopt}}; !pending.empty();) {
    const auto [id, match] = pending.back();
    pending.pop_back();
    const Node& node = module[id];
    if (is_same_everywhere(module, node) || !seen.emplace(id, match).second) continue;
    if (seen.size() > most_nodes || node.type.is_index() || is_complex(node.type.dtype)) return {};
    if (context_.schedule.is_stored[id]) {
      if (!context_.has_adjacent_items(id)) return {};
      columns.emplace(id, match);
    } else if (node.op == Op::gather && !match) {
      const NodeId index = node.operands[1];
      if (is_own(index, Op::match_lists) && context_.schedule.home(index) != nullptr)
        pending.emplace_back(node.operands[0], index);
      else if (!is_own(index, Op::parents) || context_.schedule.is_stored[index]) return {};
    } else {
      if (!has(node.op, property::elementwise) || has(node.op, property::libm)) return {};
      for (const NodeId operand : node.operands) pending.emplace_back(operand, match);
    }
  }
  return columns;
}

void ShortLists::walk(const Context::Bounds& rows, const Size& row, Value length, const Visit& visit) {
  const auto most = [&](Value value) {
    return Builder::symbol(builder_.cast(builder_.fold(Op::maximum, value), DType::int64));
  };
  const Size begin = context_.offset(axis_, row);
  const Size longest = most(length);
  const auto visit_at = [&](const Size& position, std::optional<int> place_in_run) {
    const Value is_there =
        builder_.compute(Op::less, {builder_.cast(builder_.integer(position), DType::int32), length});
    Expressions expressions(context_, is_there);
    expressions.lists().remember(axis_, begin + position, row);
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
    const Size reach = most(builder_.integer(begin)) + longest + loop::run_length - 2;
    const Value has_room = builder_.less(reach, context_.offset(axis_, rows.end));
    done = Builder::symbol(builder_.select(has_room, builder_.integer(longest), builder_.integer(0)));
    const auto visit_run = [&](const Size& first) {
      for (int place = 0; place < loop::run_length; ++place) visit_at(first + place, place);
    };
    builder_.serial(0, done, usual_trips / loop::run_length, visit_run, loop::run_length);
  }
  builder_.serial(done, longest, usual_trips, [&](const Size& position) { visit_at(position, {}); });
}

}  // namespace tracefuse::detail
