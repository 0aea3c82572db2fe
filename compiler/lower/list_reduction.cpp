// Reducing each list. Short lists get a lane each, since a loop for each would lose its time to its exit. Long ones are
// set aside, then get all lanes in turn. Where items are dealt out evenly, all groups first reduce the whole pieces of
// very long ones.

#include <algorithm>

#include "accumulator.h"
#include "combination_walks.h"
#include "expressions.h"
#include "short_lists.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;
using State = Accumulator::State;

// Above this many gathers, taking an item from each list at a time is slower than a loop for each list.
constexpr std::int64_t longest_short_list = 12;
constexpr std::int64_t longest_read_in_runs = 32;
// Long enough to hide the search for its row, and short enough that what is left of a list is soon done.
constexpr std::int64_t longest_piece = 4096;

std::int64_t piece_length(const Region& region) { return std::min(longest_piece, region.tuning.block_work); }

struct Strategy {
  std::int64_t longest_in_lane = 0;
  /// Whether the combinations of lists of about one length are walked in step.
  bool groups_by_length = false;
};

class ListReduction {
 public:
  ListReduction(Context& context, NodeId root)
      : context_(context),
        builder_(context.builder),
        root_(root),
        node_(context.module[root]),
        axis_(node_.operands[1]),
        piece_(piece_length(context.region)),
        accumulator_(Accumulator::of(builder_, context.module, node_)) {}

  /// This builds a stage and drops it.
  Strategy choose_strategy(int span) {
    if (context_.machine.is_grid) return {.longest_in_lane = longest_short_list};
    const std::size_t failures = context_.plan.failures.size();
    const loop::Estimate one_item = builder_.try_stage([&] {
      builder_.lanes(context_.bounds(span).begin, context_.bounds(span).end, usual_length, [&](const Size& row) {
        Expressions expressions(context_);
        const Index members(walks_combinations() ? context_.module[axis_].integers[0] : 0, offset(row));
        expressions.lists().remember(axis_, offset(row), row, members);
        expressions.value(node_.operands[0], {offset(row)});
      });
    });
    // Only lists that are taken in order report the lowest bad row.
    if (context_.plan.failures.size() > failures) return {};
    if (walks_combinations())
      return {.groups_by_length = CombinationWalks(context_, axis_).suits_lanes(node_.operands[0])};
    if (ShortLists(context_, axis_, node_.operands[0]).reads_runs()) return {.longest_in_lane = longest_read_in_runs};
    // A length that no list is likely to have is not worth its code.
    const std::int64_t longest = longest_short_list / std::max(one_item.gathers, 1);
    return {.longest_in_lane = longest > 3 ? longest : 0};
  }

  void reduce_rows(int span, const Strategy& strategy) {
    ShortLists lists(context_, axis_, node_.operands[0]);
    const Appender long_rows = lists.in_lanes(span, strategy.longest_in_lane, [&](const Size& row, Value length) {
      if (strategy.longest_in_lane == 0) context_.store(root_, {row}, accumulator_.result(accumulator_.initial()));
      else reduce_short(lists, row, length);
    });
    builder_.barrier();
    if (strategy.groups_by_length) reduce_by_length(span, long_rows);
    builder_.serial(0, long_rows.count(), usual_length, [&](const Size& entry) { reduce_long(long_rows[entry]); });
  }

  // A count, `any` or `all` is the difference of a running count at a list's two ends.
  void count_by_running(const Context::Bounds& rows) {
    const Size first = offset(rows.begin);
    const int running = context_.temporary(0, DType::int64, offset(rows.end) - first + 1);
    const bool is_all = node_.reducer == Reducer::min;
    const Value total = builder_.variable(builder_.integer(0), false);
    builder_.store(running, 0, builder_.integer(0));
    builder_.lanes(first, offset(rows.end), usual_length, [&](const Size& item) {
      Value counts = builder_.cast(Expressions(context_).value(node_.operands[0], {item}), DType::bool_);
      if (is_all) counts = builder_.compute(Op::invert, {counts});
      const Size before = builder_.read_size(total);
      const Size through =
          Builder::symbol(builder_.cast(builder_.scan(builder_.cast(counts, DType::int32)), DType::int64));
      builder_.store(running, item - first + 1, builder_.integer(before + through));
      builder_.write(total, builder_.integer(before + Builder::symbol(builder_.fold(Op::add, counts))));
    });
    builder_.barrier();
    builder_.lanes(rows.begin, rows.end, usual_length, [&](const Size& row) {
      const auto before = [&](const Size& of) { return Builder::symbol(builder_.load(running, offset(of) - first)); };
      const Value count = builder_.cast(builder_.integer(before(row + 1) - before(row)), node_.type.dtype);
      context_.store(root_, {row}, is_all ? builder_.compute(Op::invert, {count}) : count);
    });
  }

  void reduce_pieces() {
    const Context::Bounds pieces = context_.share({0, count_pieces(context_.region, root_)}, 1);
    builder_.serial(pieces.begin, pieces.end, 1, [&](const Size& piece) {
      const Size first = piece * piece_;
      const Size row = ListFormulas(context_).row_of(axis_, first);
      const Size is_whole = Builder::symbol(builder_.cast(less(first + piece_ - 1, offset(row + 1)), DType::int64));
      const State variables = accumulator_.variables(true);
      absorb_range(variables, row, {first, first + is_whole * piece_});
      accumulator_.store(context_.partials(root_), piece, accumulator_.fold_lanes(accumulator_.read(variables)));
    });
  }

 private:
  Size offset(const Size& row) { return context_.offset(axis_, row); }
  Value less(const Size& a, const Size& b) { return builder_.less(a, b); }

  // A warp is much wider than most runs, and a GPU finds members quickly. The lists that were combined are still there
  // only if the formula reads members.
  [[nodiscard]] bool walks_combinations() const {
    const Node& axis = context_.module[axis_];
    const Stage& stage = context_.pipeline.stages[context_.schedule.homes.at(root_).stage];
    return !context_.machine.is_grid && axis.op == Op::combinations && stage.reads.contains(axis.operands[0]);
  }

  CombinationWalks::Visit absorbing(const Accumulator& accumulator, const State& variables, const Size& row) {
    return [=, this](Expressions& expressions, const Size& item, Value mask) {
      const Value value = expressions.value(node_.operands[0], {item});
      accumulator.write(variables, accumulator.absorb(accumulator.read(variables), value, item - offset(row), mask));
    };
  }

  void absorb_range(const State& variables, const Size& row, const Context::Bounds& items) {
    if (walks_combinations()) {
      CombinationWalks(context_, axis_).in_runs(row, items, absorbing(accumulator_, variables, row));
      return;
    }
    builder_.lanes(items.begin, items.end, usual_length, [&](const Size& item) {
      Expressions expressions(context_);
      expressions.lists().remember(axis_, item, row);
      absorbing(accumulator_, variables, row)(expressions, item, loop::none);
    });
  }

  void reduce_by_length(int span, const Appender& pending) {
    CombinationWalks walks(context_, axis_);
    walks.take_by_length(span, pending, node_.operands[0], [&](const Size& row) {
      const Accumulator narrow = accumulator_.for_short_lists();
      const State variables = narrow.variables(true);
      walks.in_lanes(row, absorbing(narrow, variables, row));
      context_.store(root_, {row}, narrow.result(narrow.read(variables)));
    });
  }

  void reduce_short(ShortLists& lists, const Size& row, Value length) {
    const Accumulator narrow = accumulator_.for_short_lists();
    const State variables = narrow.variables(true);
    const auto absorb = [&](Value item, const Size& position, Value is_there) {
      narrow.write(variables, narrow.absorb(narrow.read(variables), item, position, is_there));
    };
    lists.walk(row, length, absorb);
    context_.store(root_, {row}, narrow.result(narrow.read(variables)));
  }

  void reduce_long(const Size& row) {
    const State variables = accumulator_.variables(true);
    if (context_.machine.follows_lists) absorb_range(variables, row, {offset(row), offset(row + 1)});
    else absorb_with_pieces(variables, row);
    context_.store(root_, {row}, accumulator_.result(accumulator_.fold_lanes(accumulator_.read(variables))));
  }

  void absorb_with_pieces(const State& variables, const Size& row) {
    const Size begin = offset(row);
    const Size end = offset(row + 1);
    const Size first = Size::floor_divide(begin + piece_ - 1, piece_);
    const Size last = Size::floor_divide(end, piece_);
    // One loop serves the items before the pieces and those after, so that their formula is compiled once.
    const Size head_end = Size::min(first * piece_, end);
    const Size tail_begin = Size::max(last * piece_, head_end);
    builder_.serial(0, 2, 2, [&](const Size& is_tail) {
      absorb_range(variables, row, {begin + is_tail * (tail_begin - begin), head_end + is_tail * (end - head_end)});
    });
    builder_.lanes(first, last, context_.machine.lanes, [&](const Size& piece) {
      const State state = accumulator_.load(context_.partials(root_), piece);
      accumulator_.write(variables, accumulator_.merge(accumulator_.read(variables), state));
    });
  }

  Context& context_;
  Builder& builder_;
  NodeId root_;
  const Node& node_;
  NodeId axis_;
  std::int64_t piece_;
  Accumulator accumulator_;
};

}  // namespace

Size count_pieces(const Region& region, NodeId root) {
  const Module& module = *region.module;
  return Size::floor_divide(module.type(module[root].operands[1]).target, piece_length(region));
}

void lower_pieces(Context& context, NodeId root) {
  context.builder.stage("pieces", [&] { ListReduction(context, root).reduce_pieces(); });
}

void lower_list_reduction(Context& context, const Stage& stage, const std::string& comment) {
  context.allocate(stage.roots[0]);
  // These blocks do not count the items, so guess at them.
  if (!context.machine.follows_lists) context.plan.work[stage.span].emplace_back(longest_short_list);
  ListReduction reduction(context, stage.roots[0]);
  if (context.schedule.counts_by_running[stage.roots[0]]) {
    const Size& items = context.module.type(context.module[stage.roots[0]].operands[1]).target;
    if (const auto span = context.pipeline.span_of(items)) context.plan.work[*span].emplace_back(1);
    context.builder.stage(comment, [&] { reduction.count_by_running(context.bounds(stage.span)); });
    return;
  }
  const Strategy strategy = reduction.choose_strategy(stage.span);
  context.builder.stage(comment, [&] { reduction.reduce_rows(stage.span, strategy); });
}

}  // namespace tracefuse::detail
