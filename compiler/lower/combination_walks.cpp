#include "combination_walks.h"

#include <algorithm>

#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// Beyond this, runs fill the lanes well enough.
constexpr std::int64_t longest_in_lane = 32;
// So few lists would leave most lanes idle.
constexpr std::int64_t fewest_in_lanes = 4;
// Each member is a loop inside the last.
constexpr std::int64_t most_members = 5;
constexpr std::size_t most_gathers = 64;
// While rows are sorted, their lengths ride in the low bits.
constexpr std::int64_t length_bits = 6;
constexpr std::int64_t length_mask = (1 << length_bits) - 1;
static_assert(longest_in_lane < length_mask);
constexpr double usual_trips = 4;

}  // namespace

CombinationWalks::CombinationWalks(Context& context, NodeId combinations)
    : context_(context),
      builder_(context.builder),
      axis_(combinations),
      lists_(context.module[combinations].operands[0]),
      chosen_(context.module[combinations].integers[0]),
      gap_(1 - context.module[combinations].integers[1]) {}

Index CombinationWalks::first_members(const Size& row, const Size& item) {
  if (item != context_.offset(axis_, row)) {
    ListFormulas formulas(context_);
    formulas.remember(axis_, item, row);
    return formulas.members(axis_, item, loop::none);
  }
  Index members;
  for (std::int64_t i = 0; i < chosen_; ++i) members.push_back(list_offset(row) + (i * gap_));
  return members;
}

void CombinationWalks::in_runs(const Size& row, const Context::Bounds& items, const Visit& visit) {
  const Size list_end = list_offset(row + 1);
  std::vector<Value> chosen;
  for (const Size& member : first_members(row, items.begin))
    chosen.push_back(builder_.variable(builder_.integer(member), false));
  const Value next_item = builder_.variable(builder_.integer(items.begin), false);
  builder_.repeat(builder_.less(items.begin, items.end), usual_trips, [&] {
    Index members(chosen.size());
    std::ranges::transform(chosen, members.begin(), [&](Value variable) { return builder_.read_size(variable); });
    const Size first = builder_.read_size(next_item);
    const Size whole = list_end - members.back();
    const Size count = items.end == context_.offset(axis_, row + 1) ? whole : Size::min(whole, items.end - first);
    builder_.lanes(0, count, context_.machine.lanes, [&](const Size& step) {
      Index own = members;
      own.back() = own.back() + step;
      Expressions expressions(context_);
      expressions.lists().remember(axis_, first + step, row, std::move(own));
      visit(expressions, first + step, loop::none);
    });
    start_next_run(chosen, members, list_end);
    builder_.write(next_item, builder_.integer(first + count));
    return builder_.less(first + count, items.end);
  });
}

// As an odometer, with no branch: the last member that has room moves on, and those after it follow it.
void CombinationWalks::start_next_run(const std::vector<Value>& chosen, const Index& members, const Size& list_end) {
  const std::int64_t last = chosen_ - 1;
  const auto has_room = [&](std::int64_t i) { return builder_.less(members[i] + 1 + (gap_ * (last - i)), list_end); };
  Size previous;
  for (std::int64_t i = 0; i <= last; ++i) {
    Value next = builder_.integer(i == 0 ? members[i] + 1 : previous + gap_);
    if (i > 0 && i < last) next = builder_.select(has_room(i), builder_.integer(members[i] + 1), next);
    if (i + 1 < last) next = builder_.select(has_room(i + 1), builder_.integer(members[i]), next);
    builder_.write(chosen[i], next);
    previous = Builder::symbol(next);
  }
}

std::set<NodeId> CombinationWalks::member_values(NodeId formula) const {
  const Module& module = context_.module;
  std::set<NodeId> found;
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending{formula}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (context_.schedule.is_stored[id] || !seen.insert(id).second) continue;
    const Node& node = module[id];
    if (has(node.op, property::elementwise)) pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    if (node.op != Op::gather || node.type.is_index() || is_complex(node.type.dtype)) continue;
    const Node& index = module[node.operands[1]];
    if (index.op == Op::members && index.operands[0] == axis_ && index.operands[1] == lists_) found.insert(id);
  }
  return found;
}

bool CombinationWalks::suits_lanes(NodeId formula) const {
  const std::size_t gathers = member_values(formula).size();
  return context_.machine.follows_lists && chosen_ <= most_members && gathers > 0 && gathers <= most_gathers;
}

// Each pass moves the shortest lists on and packs the rest in place. Long lists are rare, so passes soon are short.
Appender CombinationWalks::sort_by_length(int span, const Appender& pending) {
  const Appender sorted(builder_, context_.row_temporary(1, span));
  const auto each_pending = [&](const std::function<void(const Size& at, const Size& entry)>& body) {
    builder_.lanes(0, pending.count(), context_.machine.lanes, [&](const Size& at) { body(at, pending[at]); });
  };
  each_pending([&](const Size& at, const Size& row) {
    const Size length = Size::min(list_offset(row + 1) - list_offset(row), length_mask);
    builder_.store(pending.memory(), at, builder_.integer(builder_.apply(Op::left_shift, row, length_bits) + length));
  });
  const Value next_length = builder_.variable(builder_.integer(gap_ == 0 ? 1 : chosen_), false);
  const auto has_enough = [&] { return builder_.less(fewest_in_lanes - 1, pending.count()); };
  builder_.repeat(has_enough(), usual_trips, [&] {
    const Size length = builder_.read_size(next_length);
    const Appender kept(builder_, pending.memory());
    each_pending([&](const Size&, const Size& entry) {
      const Value is_longer = builder_.less(length, builder_.apply(Op::bitwise_and, entry, length_mask));
      sorted.append(builder_.compute(Op::invert, {is_longer}),
                    builder_.integer(builder_.apply(Op::right_shift, entry, length_bits)));
      kept.append(is_longer, builder_.integer(entry));
    });
    pending.set_count(kept.count());
    builder_.write(next_length, builder_.integer(length + 1));
    return builder_.both(has_enough(), builder_.less(length, longest_in_lane));
  });
  each_pending([&](const Size& at, const Size& entry) {
    builder_.store(pending.memory(), at, builder_.integer(builder_.apply(Op::right_shift, entry, length_bits)));
  });
  return sorted;
}

void CombinationWalks::take_by_length(int span, const Appender& pending, NodeId formula, const Builder::Body& body) {
  const Appender sorted = sort_by_length(span, pending);
  gathers_ = member_values(formula);
  for (const NodeId gather : gathers_) {
    const NodeId column = context_.module[gather].operands[0];
    if (tiles_.contains(column)) continue;
    const int number = 2 + static_cast<int>(tiles_.size());
    tiles_[column] =
        context_.temporary(number, context_.module.type(column).dtype, longest_in_lane * context_.machine.lanes);
  }
  builder_.lanes(0, sorted.count(), context_.machine.lanes, [&](const Size& at) { body(sorted[at]); });
}

// The lists line up at their ends, since the combinations of a short one are then the last of a longer one's.
void CombinationWalks::in_lanes(const Size& row, const Visit& visit) {
  const auto most = [&](const Size& size) {
    return Builder::symbol(builder_.fold(Op::maximum, builder_.integer(size)));
  };
  const Size longest = most(list_offset(row + 1) - list_offset(row));
  builder_.serial(0, longest, usual_trips, [&](const Size& place) {
    const Size item = list_offset(row + 1) - longest + place;
    Expressions expressions(context_, builder_.less(list_offset(row) - 1, item));
    expressions.lists().remember(lists_, item, row);
    for (const auto& [column, tile] : tiles_) builder_.store(tile, in_tile(place), expressions.value(column, {item}));
  });
  const Size count = context_.offset(axis_, row + 1) - context_.offset(axis_, row);
  const Value position = builder_.variable(builder_.cast(builder_.integer(count - most(count)), DType::int32), true);
  Index places;
  choose_members({row, longest, position, visit}, places);
}

void CombinationWalks::choose_members(const Step& step, Index& places) {
  if (const std::int64_t left = chosen_ - std::ssize(places); left > 0) {
    const Size begin = places.empty() ? 0 : places.back() + gap_;
    builder_.serial(begin, step.longest - (gap_ * (left - 1)), usual_trips, [&](const Size& place) {
      places.push_back(place);
      choose_members(step, places);
      places.pop_back();
    });
    return;
  }
  Index members = places;
  for (Size& member : members) member = list_offset(step.row + 1) - step.longest + member;
  const Value position = builder_.read(step.position);
  const Value exists = builder_.compute(Op::less_equal, {builder_.constant(Scalar(std::int32_t{0})), position});
  const Size item = context_.offset(axis_, step.row) + Builder::symbol(builder_.cast(position, DType::int64));
  Expressions expressions(context_, exists);
  expressions.lists().remember(axis_, item, step.row, members);
  for (const NodeId gather : gathers_) {
    const std::vector<NodeId>& operands = context_.module[gather].operands;
    const Size& place = places[context_.module[operands[1]].integers[0]];
    expressions.remember(gather, {item}, builder_.load(tiles_.at(operands[0]), in_tile(place)));
  }
  step.visit(expressions, item, exists);
  builder_.write(step.position, builder_.compute(Op::add, {position, builder_.constant(Scalar(std::int32_t{1}))}));
}

}  // namespace tracefuse::detail
