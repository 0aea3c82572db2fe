#include <algorithm>
#include <limits>

#include "../passes/updates.h"
#include "accumulator.h"
#include "expressions.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// A tile's rows and columns both cover whole cache lines, and all its lines stay in cache until they are used up.
constexpr int tile_rows = 256;
constexpr int tile_columns = 256;
// With fewer rows, loading and storing a partial state would cost as much as adding to it.
constexpr std::int64_t least_accumulated_rows = 32;
// One trip of a warp whose threads take 16 bytes of float32 each.
constexpr std::int64_t least_shared_run = 128;

/// One loop, over the axes from `first` to `last` taken as one.
struct Loop {
  int first = 0;
  int last = 0;
  bool is_reduced = false;
  bool in_lanes = false;
};

/// Outermost first. Reduced loops come after the others.
struct Order {
  std::vector<Loop> loops;
  bool is_tiled = false;
};

double guess(const Size& size) { return size.constant() ? static_cast<double>(size.constant_term()) : usual_length; }

class DenseStage {
 public:
  DenseStage(Context& context, const Stage& stage)
      : context_(context), builder_(context.builder), stage_(stage), index_(stage.domain.size()) {}

  void lower(const std::string& comment) {
    const Order order = choose_order();
    builder_.stage(comment, [&] { emit(order); });
    for (const Loop& loop : order.loops) {
      if (loop.in_lanes && loop.first != stage_.block_axis) context_.plan.runs.push_back(row_length(loop));
      if (is_shared(loop)) context_.plan.shared_run = row_length(loop);
      if (loop.first != stage_.block_axis || loop.last != loop.first) continue;
      std::int64_t least = loop.in_lanes ? context_.machine.lanes : 1;
      if (order.is_tiled) least = tile_rows;
      if (loop.is_reduced && !order.loops[0].is_reduced) least = least_accumulated_rows;
      context_.plan.least_rows = std::max(context_.plan.least_rows, least);
    }
  }

 private:
  [[nodiscard]] bool is_reduced(int axis) const { return std::ranges::count(stage_.reduced_axes, axis) > 0; }

  [[nodiscard]] Shape sizes_of(const Loop& loop) const {
    return {stage_.domain.begin() + loop.first, stage_.domain.begin() + loop.last + 1};
  }

  /// The positions of a loop within one row.
  [[nodiscard]] Size row_length(const Loop& loop) const {
    const Shape sizes = sizes_of(loop);
    return product(std::span(sizes).subspan(loop.first == stage_.block_axis ? 1 : 0));
  }

  // A few wide rows would leave most of a grid idle. A lone stage needs no row as a whole.
  [[nodiscard]] bool is_shared(const Loop& loop) const {
    const Node& root = context_.module[stage_.roots[0]];
    const int ordered = root.op == Op::update ? ordered_axis(context_.module, root).value_or(no_axis) : no_axis;
    if (ordered >= loop.first && ordered <= loop.last) return false;
    return context_.machine.is_grid && loop.in_lanes && !loop.is_reduced && context_.pipeline.stages.size() == 1 &&
           row_length(loop).constant().value_or(least_shared_run) >= least_shared_run;
  }

  [[nodiscard]] Order order_with_lanes(int first, int last) const {
    Order order;
    for (int axis = 0; axis < std::ssize(stage_.domain); ++axis) {
      if (stage_.domain[axis] != 1 && (axis < first || axis > last))
        order.loops.push_back({axis, axis, is_reduced(axis)});
    }
    order.loops.push_back({first, last, is_reduced(first), true});
    std::ranges::sort(order.loops, {},
                      [](const Loop& loop) { return std::tuple(loop.is_reduced, loop.in_lanes, loop.first); });
    return order;
  }

  // Lanes may run along any axis, or along the innermost axes together, which wins where memory is contiguous.
  Order choose_order() {
    const int rank = static_cast<int>(stage_.domain.size());
    std::vector<Order> orders;
    bool can_merge = true;
    for (int axis = rank - 1; axis >= 0; --axis) {
      can_merge = can_merge && is_reduced(axis) == is_reduced(rank - 1) && axis >= stage_.block_axis;
      if (stage_.domain[axis] == 1) continue;
      if (can_merge && !orders.empty()) orders.push_back(order_with_lanes(axis, rank - 1));
      orders.push_back(order_with_lanes(axis, axis));
    }
    if (orders.size() <= 1) return orders.empty() ? Order() : orders[0];

    Order best;
    double least = std::numeric_limits<double>::infinity();
    for (const Order& order : orders) {
      const loop::Estimate estimate = builder_.try_stage([&] { emit(order); });
      if (estimate.cost >= least) continue;
      least = estimate.cost;
      best = order;
      best.is_tiled = estimate.far_accesses > 0 && !context_.machine.is_grid && stage_.reduced_axes.empty() &&
                      order.loops.size() > 1 && order.loops.back().first != stage_.block_axis;
    }
    return best;
  }

  void emit(const Order& order) {
    const std::span<const Loop> loops = order.loops;
    const auto kept = static_cast<std::size_t>(std::ranges::count(loops, false, &Loop::is_reduced));
    const auto run = [&] { open(loops.first(kept), [&] { reduce_over(loops.subspan(kept), !loops.empty()); }); };
    tile_.reset();
    if (!order.is_tiled) {
      run();
      return;
    }
    const Size columns = product(sizes_of(loops.back()));
    builder_.serial(
        0, columns, 1,
        [&](const Size& left) {
          tile_ = {left, Size::min(left + tile_columns, columns)};
          run();
        },
        tile_columns);
  }

  void open(std::span<const Loop> loops, const std::function<void()>& body) {
    if (loops.empty()) {
      body();
      return;
    }
    const Loop& loop = loops[0];
    const Shape sizes = sizes_of(loop);
    Context::Bounds range{0, product(sizes)};
    if (range.end == 0) return;
    if (loop.first == stage_.block_axis) {
      const Size width = product(std::span(sizes).subspan(1));
      range = {context_.bounds(stage_.span).begin * width, context_.bounds(stage_.span).end * width};
    }
    if (loop.in_lanes && tile_) range = *tile_;
    if (is_shared(loop)) range = context_.share(range, least_shared_run);
    double trips = 1;
    for (const Size& size : sizes) trips *= guess(size);
    const auto inside = [&](const Size& position) {
      std::ranges::copy(unravel(builder_, position, sizes), index_.begin() + loop.first);
      open(loops.subspan(1), body);
    };
    if (loop.in_lanes) builder_.lanes(range.begin, range.end, trips, inside);
    else builder_.serial(range.begin, range.end, trips, inside);
  }

  [[nodiscard]] std::pair<Index, Shape> axes_where(bool reduced) const {
    std::pair<Index, Shape> result;
    for (int axis = 0; axis < std::ssize(index_); ++axis) {
      if (is_reduced(axis) != reduced) continue;
      result.first.push_back(index_[axis]);
      result.second.push_back(stage_.domain[axis]);
    }
    return result;
  }

  [[nodiscard]] Accumulator accumulator_of(NodeId root) const {
    return Accumulator::of(builder_, context_.module, context_.module[root]);
  }

  void reduce_over(std::span<const Loop> loops, bool has_lanes) {
    std::map<NodeId, Accumulator::State> variables;
    for (const NodeId root : stage_.roots) {
      if (context_.module[root].op == Op::reduce) variables[root] = accumulator_of(root).variables(has_lanes);
    }
    open(loops, [&] { compute_roots(variables, std::ranges::is_sorted(loops, {}, &Loop::first)); });
    for (const auto& [root, own] : variables) {
      const Builder::ForNode for_node(builder_, root);
      const Accumulator accumulator = accumulator_of(root);
      Accumulator::State state = accumulator.read(own);
      const bool folds = !loops.empty() && loops.back().in_lanes;
      if (folds) state = accumulator.fold_lanes(state);
      if (context_.schedule.homes.at(root).is_accumulated) add_to_partial(root, state, has_lanes && !folds);
      else context_.store(root, axes_where(false).first, accumulator.result(state));
    }
  }

  void compute_roots(const std::map<NodeId, Accumulator::State>& variables, bool is_in_order) {
    Expressions expressions(context_);
    for (const NodeId root : stage_.roots) {
      const Builder::ForNode for_node(builder_, root);
      const auto own = variables.find(root);
      if (own == variables.end()) {
        expressions.store_root(root, index_);
        continue;
      }
      const Accumulator accumulator = accumulator_of(root);
      const Value item = expressions.value(context_.module[root].operands[0], index_);
      const auto [within, sizes] = axes_where(true);
      const Accumulator::State state = accumulator.read(own->second);
      accumulator.write(own->second, is_in_order ? accumulator.absorb(state, item, ravel(within, sizes))
                                                 : accumulator.absorb_out_of_order(state, item, ravel(within, sizes)));
    }
  }

  void add_to_partial(NodeId root, const Accumulator::State& state, bool is_varying) {
    const Accumulator accumulator = accumulator_of(root);
    const auto [index, shape] = axes_where(false);
    const Size address =
        Builder::symbol(builder_.word(Word::task_number, "task")) * product(shape) + ravel(index, shape);
    const std::vector<int> partials = context_.partials(root);
    const Accumulator::State earlier = accumulator.variables(is_varying);
    // No trip for a task's first block, which has nothing to read yet. The position keeps the loads inside.
    const Size is_fresh = Builder::symbol(builder_.word(Word::task_is_fresh, "first block of its task"));
    builder_.serial(is_fresh, 1, 1,
                    [&](const Size& zero) { accumulator.write(earlier, accumulator.load(partials, address + zero)); });
    accumulator.store(partials, address, accumulator.merge(accumulator.read(earlier), state));
  }

  Context& context_;
  Builder& builder_;
  const Stage& stage_;
  Index index_;
  std::optional<Context::Bounds> tile_;
};

}  // namespace

void lower_dense_stage(Context& context, const Stage& stage, const std::string& comment) {
  for (const NodeId root : stage.roots) context.allocate(root);
  if (!context.machine.is_grid || !lower_transposing_stage(context, stage, comment))
    DenseStage(context, stage).lower(comment);
}

}  // namespace tracefuse::detail
