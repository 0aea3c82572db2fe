// The few items at one end of each sorted list, without sorting it. Each lane keeps the best that it has seen: of a
// short list of its own, or of its share of a long one. The rest of the order is left unwritten.

#include <algorithm>

#include "../passes/indices.h"
#include "appender.h"
#include "short_lists.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// With more, sorting a short list costs no more.
constexpr std::int64_t most_selected = 16;
constexpr std::int64_t longest_in_lane = 32;
static_assert(most_selected <= longest_in_lane, "a long list fills every place");

std::optional<Reach> items_read(const Context& context, NodeId order) {
  const Module& module = context.module;
  if (context.schedule.is_kept[order]) return std::nullopt;
  std::optional<Reach> all;
  for (const NodeId id : context.region.nodes) {
    const Node& user = module[id];
    if (std::ranges::count(user.operands, order) == 0) continue;
    if (user.op != Op::gather || user.operands[1] == order) return std::nullopt;
    const auto reach = reach_into_lists(module, user.operands[1], module[order].operands[0]);
    if (!reach || (all && all->from_end != reach->from_end)) return std::nullopt;
    if (!all || all->items < reach->items) all = reach;
  }
  return all;
}

class ListSelection {
 public:
  ListSelection(Context& context, NodeId root, Reach reach)
      : context_(context),
        builder_(context.builder),
        root_(root),
        axis_(context.module[root].operands[0]),
        keys_(context.module[root].operands[1]),
        reach_(reach) {}

  void select(int span) {
    ShortLists lists(context_, axis_, keys_);
    const Appender long_rows =
        lists.in_lanes(span, longest_in_lane, [&](const Size& row, Value length) { in_lanes(lists, row, length); });
    builder_.serial(0, long_rows.count(), usual_length, [&](const Size& entry) { across_lanes(long_rows[entry]); });
  }

 private:
  /// Where there is none yet, the position is negative.
  struct Candidate {
    Value key;
    Value position;
  };
  /// Variables, the best first.
  using Best = std::vector<Candidate>;

  Candidate read(const Candidate& variables) {
    return {builder_.read(variables.key), builder_.read(variables.position)};
  }
  Size begin(const Size& row) { return context_.offset(axis_, row); }
  Size address(const Size& row, const Size& rank) {
    return context_.address(root_, {reach_.from_end ? begin(row + 1) - 1 - rank : begin(row) + rank});
  }

  Candidate choose(Value condition, const Candidate& a, const Candidate& b) {
    return {builder_.select(condition, a.key, b.key), builder_.select(condition, a.position, b.position)};
  }

  void write(const Candidate& variables, const Candidate& values) {
    builder_.write(variables.key, values.key);
    builder_.write(variables.position, values.position);
  }

  Candidate nothing(DType positions) {
    return {builder_.constant(Scalar().cast(context_.module.type(keys_).dtype)),
            builder_.constant(Scalar(-1).cast(positions))};
  }

  Best start(DType positions) {
    const Candidate empty = nothing(positions);
    Best best(reach_.items);
    for (Candidate& each : best) each = {builder_.variable(empty.key, true), builder_.variable(empty.position, true)};
    return best;
  }

  // It takes the first place that is still empty or holds a worse one, and moves the rest down. The sort is stable, so
  // among equals the later item is nearer the end.
  void insert(const Best& best, const Candidate& item, const Size& seen, Value is_there) {
    Candidate moved = item;
    for (std::int64_t rank = 0; rank < reach_.items; ++rank) {
      const Candidate held = read(best[rank]);
      const Value is_better = reach_.from_end ? builder_.compute(Op::less_equal, {held.key, item.key})
                                              : builder_.compute(Op::less, {item.key, held.key});
      const Value gives_way =
          builder_.both(is_there, builder_.compute(Op::bitwise_or, {builder_.less(seen, rank + 1), is_better}));
      write(best[rank], choose(gives_way, moved, held));
      moved = choose(gives_way, held, moved);
    }
  }

  void in_lanes(ShortLists& lists, const Size& row, Value length) {
    const Best best = start(DType::int32);
    const auto consider = [&](Value key, const Size& position, Value is_there) {
      insert(best, {key, builder_.cast(builder_.integer(position), DType::int32)}, position, is_there);
    };
    lists.walk(row, length, consider);
    for (std::int64_t rank = 0; rank < reach_.items; ++rank) {
      const Size position = Builder::symbol(builder_.cast(builder_.read(best[rank].position), DType::int64));
      builder_.combine(context_.memory(root_), address(row, rank), Op::copy, builder_.integer(begin(row) + position),
                       builder_.less(rank, Builder::symbol(builder_.cast(length, DType::int64))));
    }
  }

  void across_lanes(const Size& row) {
    if (reach_.items == 0) return;
    const Best best = start(DType::int64);
    const Value trips = builder_.variable(builder_.integer(0), false);
    builder_.lanes(begin(row), begin(row + 1), usual_length, [&](const Size& item) {
      const Size seen = builder_.read_size(trips);
      insert(best, {context_.load(keys_, {item}), builder_.integer(item)}, seen, loop::none);
      builder_.write(trips, builder_.integer(seen + 1));
    });
    builder_.serial(0, reach_.items, 1, [&](const Size& rank) {
      builder_.store(context_.memory(root_), address(row, rank), take_best(best));
    });
  }

  // The position of the best of all lanes, which its lane then drops.
  Value take_best(const Best& best) {
    const Op toward_end = reach_.from_end ? Op::maximum : Op::minimum;
    const auto extreme = [&](Value among, Value values) {
      const Value neutral = builder_.constant(identity(toward_end, builder_.dtype(values)));
      return builder_.fold(toward_end, builder_.select(among, values, neutral));
    };
    const Candidate head = read(best[0]);
    const Value exists = builder_.less(-1, Builder::symbol(head.position));
    const Value has_best_key = builder_.compute(Op::equal, {head.key, extreme(exists, head.key)});
    const Value position = extreme(builder_.both(exists, has_best_key), head.position);
    const Value is_taken = builder_.compute(Op::equal, {head.position, position});
    for (std::size_t rank = 0; rank < best.size(); ++rank) {
      const Candidate next = rank + 1 < best.size() ? read(best[rank + 1]) : nothing(DType::int64);
      write(best[rank], choose(is_taken, next, read(best[rank])));
    }
    return position;
  }

  Context& context_;
  Builder& builder_;
  NodeId root_;
  NodeId axis_;
  NodeId keys_;
  Reach reach_;
};

}  // namespace

bool lower_list_selection(Context& context, const Stage& stage, const std::string& comment) {
  const auto reach = items_read(context, stage.roots[0]);
  if (!reach || reach->items > most_selected) return false;
  context.builder.stage(comment + ", only the ends",
                        [&] { ListSelection(context, stage.roots[0], *reach).select(stage.span); });
  return true;
}

}  // namespace tracefuse::detail
