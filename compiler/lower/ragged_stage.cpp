// Loops over lists. Most lists are short, and a loop for each would lose its time to mispredicted exits, so these
// run lanes across rows where they can, and otherwise give each list one masked trip.

#include <algorithm>
#include <limits>
#include <set>

#include "expressions.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// A shorter run wastes more in empty lanes than it saves.
constexpr std::int64_t shortest_run = 4;

// The length of the rows that a value is flattened from, if it is computed from such rows where it is used.
std::optional<Size> flattened_width(const Context& context, NodeId value) {
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending{value}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    const Node& node = context.module[id];
    if (context.schedule.is_stored[id] || !seen.insert(id).second) continue;
    if (has(node.op, property::elementwise)) pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    if (node.op != Op::reshape) continue;
    Shape from = context.module.type(node.operands[0]).shape;
    std::erase(from, 1);
    if (from.size() > 1) return from.back();
  }
  return std::nullopt;
}

class RaggedStage {
 public:
  RaggedStage(Context& context, const Stage& stage)
      : context_(context),
        builder_(context.builder),
        stage_(stage),
        root_(stage.roots[0]),
        node_(context.module[root_]),
        rows_(context.bounds(stage.span)) {}

  void lower(const std::string& comment) {
    for (const NodeId root : stage_.roots)
      context_.allocate(root, root == root_ ? std::nullopt : std::optional(rows_.end - rows_.begin));
    const bool makes_size = has(node_.op, property::makes_size);
    if (makes_size) items_ = builder_.variable(builder_.integer(0), false);
    if (node_.op == Op::filter && !context_.machine.is_grid) run_width_ = choose_run_width();
    builder_.stage(comment, [&] { emit(); });
    if (!makes_size) return;
    const int made = context_.pipeline.span_of(node_.type.target).value();
    if (node_.op != Op::filter && context_.machine.follows_lists) {
      for (const Size& width : stored_widths(made)) {
        const Size most = Size::floor_divide(context_.region.tuning.most_made_in_block(), Size::max(width, 1));
        overload_if(less(most, builder_.read_size(items_)), false);
      }
    }
    context_.set_bounds(made, {0, builder_.read_size(items_)});
  }

 private:
  // Over a flattened broadcast, each lane would divide to find its row, and gather from there.
  std::optional<Size> choose_run_width() {
    std::optional<Size> width = flattened_width(context_, node_.operands[0]);
    if (!width || width->constant().value_or(shortest_run) < shortest_run) return std::nullopt;
    const auto read = [&](const Size& row) { Expressions(context_).value(node_.operands[0], {row}); };
    const auto flat = [&] { builder_.lanes(rows_.begin, rows_.end, usual_length, read); };
    const auto in_runs = [&] { builder_.lanes_in_runs(rows_.begin, rows_.end, *width, usual_length, read); };
    const int flat_gathers = builder_.try_stage(flat).gathers;
    return builder_.try_stage(in_runs).gathers < flat_gathers ? width : std::nullopt;
  }

  // For each new item, the numbers that later stages keep of it in one buffer or another.
  [[nodiscard]] std::vector<Size> stored_widths(int made) const {
    std::vector<Size> widths{1};
    const std::vector<Span>& spans = context_.pipeline.spans;
    for (const Stage& stage : context_.pipeline.stages) {
      for (const NodeId root : stage.roots) {
        const Home* home = context_.scratch_home(root);
        if (home == nullptr) continue;
        Size width = row_width(context_.module.type(root).shape, home->block_axis);
        int span = home->span;
        for (; span > made; span = spans[span].parent) width = width * spans[span].factor;
        if (span == made && std::ranges::count(widths, width) == 0) widths.push_back(width);
      }
    }
    return widths;
  }

  void emit() {
    switch (node_.op) {
      case Op::offsets: check_offsets(); break;
      case Op::regular: write_offsets([&](const Size& row) { return row * node_.sizes[0]; }); break;
      case Op::nest: write_offsets([&](const Size& row) { return offset(1, offset(0, row)); }); break;
      case Op::lists: count_items([&](const Size& row) { return given_length(row); }); break;
      case Op::filter: filter(); break;
      case Op::scan_lists: scan_lists(); break;
      case Op::slice_lists: count_items([&](const Size& row) { return slice_length(row); }); break;
      case Op::combinations: count_items([&](const Size& row) { return count_combinations(row); }); break;
      case Op::parents: write_items([](const Size& row, const Size&) { return row; }); break;
      case Op::sliced_items:
        write_items(
            [&](const Size& row, const Size& item) { return sliced_list(1, row).begin + item - offset(0, row); });
        break;
      case Op::members: members(); break;
      case Op::match_lists: match_lists(); break;
      default: ensure(false, "every ragged op has a lowering");
    }
  }

  Size offset(std::size_t operand, const Size& row) { return context_.offset(node_.operands[operand], row); }
  Size length(std::size_t operand, const Size& row) { return offset(operand, row + 1) - offset(operand, row); }
  Value less(const Size& a, const Size& b) { return builder_.less(a, b); }
  Value either(Value a, Value b) { return builder_.compute(Op::bitwise_or, {a, b}); }
  void add_to(Value variable, Value amount) {
    builder_.write(variable, builder_.compute(Op::add, {builder_.read(variable), amount}));
  }
  void across_rows(const Builder::Body& body) {
    if (!run_width_) {
      builder_.lanes(rows_.begin, rows_.end, usual_length, body);
      return;
    }
    Size first_in_runs = rows_.begin;
    if (!run_width_->constant()) {
      const Value is_short = less(*run_width_, shortest_run);
      first_in_runs =
          Builder::symbol(builder_.select(is_short, builder_.integer(rows_.end), builder_.integer(rows_.begin)));
      builder_.lanes(rows_.begin, first_in_runs, usual_length, body);
    }
    builder_.lanes_in_runs(first_in_runs, rows_.end, *run_width_, usual_length, body);
  }

  static Size clamp(const Size& value, const Size& highest) { return Size::min(Size::max(value, 0), highest); }

  void fail_at(Value condition, const Size& row, Failure failure) {
    context_.fail_if(condition, {std::move(failure), node_.origin, true, stage_.span}, builder_.integer(row));
  }

  void overload_if(Value condition, bool is_one_list) {
    Overload overload;
    overload.is_one_list = is_one_list;
    context_.fail_if(condition, {.failure = {}, .origin = {}, .overload = overload});
  }

  // `count` may be a float, since it may not fit an integer.
  Value checked_length(Value count, const Size& row) {
    const bool is_held = context_.machine.follows_lists;
    const Scalar limit(is_held ? context_.region.tuning.longest_made_list : most_list_items);
    const Value exceeds = builder_.compute(Op::less, {builder_.constant(limit.cast(builder_.dtype(count))), count});
    if (is_held) overload_if(exceeds, true);
    else fail_at(exceeds, row, {ErrorKind::memory, "a list has more items than any memory holds"});
    // Not all processors convert to 64 bits in a vector.
    return builder_.cast(is_held && is_float(builder_.dtype(count)) ? builder_.cast(count, DType::int32) : count,
                         DType::int64);
  }

  Value given_length(const Size& row) {
    const Size count = Builder::symbol(Expressions(context_).value(node_.operands[0], {row}));
    return checked_length(builder_.integer(Size::max(count, 0)), row);
  }

  void write_offsets(const std::function<Size(const Size&)>& offset_at) {
    builder_.lanes(rows_.begin, rows_.end + 1, usual_length,
                   [&](const Size& row) { context_.store(root_, {row}, builder_.integer(offset_at(row))); });
  }

  // A bad first offset fails in the block before; the clamp only keeps this one in bounds meanwhile.
  void check_offsets() {
    const auto from_zero = [&](const Size& row) { return offset(0, row) - offset(0, 0); };
    const Size& items = node_.type.target;
    context_.store(root_, {rows_.begin}, builder_.integer(clamp(from_zero(rows_.begin), items)));
    across_rows([&](const Size& row) {
      const Size stop = from_zero(row + 1);
      const Value is_outside = either(less(items, stop), less(from_zero(row), 0));
      fail_at(either(less(stop, from_zero(row)), is_outside), row, {ErrorKind::value, "offsets decrease or overrun"});
      context_.store(root_, {row + 1}, builder_.integer(stop));
    });
  }

  // `count` gives a row's number of items, as an integer or a boolean.
  void count_items(const std::function<Value(const Size&)>& count) {
    const bool keeps_offsets = context_.schedule.homes.at(root_).storage != Storage::registers;
    if (keeps_offsets) context_.store(root_, {rows_.begin}, builder_.integer(0));
    across_rows([&](const Size& row) {
      const Value own = count(row);
      if (keeps_offsets) {
        const Value so_far =
            builder_.scan(builder_.cast(own, builder_.dtype(own) == DType::bool_ ? DType::int32 : DType::int64));
        context_.store(root_, {row + 1},
                       builder_.compute(Op::add, {builder_.read(items_), builder_.cast(so_far, DType::int64)}));
      }
      add_to(items_, builder_.fold(Op::add, own));
    });
  }

  void filter() {
    count_items([&](const Size& row) {
      const Value keep = Expressions(context_).value(node_.operands[0], {row});
      if (stage_.roots.size() > 1)
        builder_.append(context_.memory(stage_.roots[1]), builder_.read_size(items_), keep, builder_.integer(row));
      return keep;
    });
  }

  Context::Bounds sliced_list(std::size_t at, const Size& row) {
    return Expressions(context_).sliced_list(node_, at, row);
  }

  Value slice_length(const Size& row) {
    const auto [begin, end] = sliced_list(0, row);
    return builder_.integer(clamp(Builder::symbol(Expressions(context_).value(node_.operands[3], {row})), end - begin));
  }

  Value count_combinations(const Size& row) {
    Value items = builder_.integer(length(0, row));
    // Any longer list overloads the block all the same.
    if (context_.machine.follows_lists)
      items = builder_.cast(builder_.integer(Size::min(length(0, row), std::numeric_limits<std::int32_t>::max())),
                            DType::int32);
    items = builder_.cast(items, DType::float64);
    const double step = node_.integers[1] != 0 ? 1 : -1;
    Value count = items;
    for (int i = 1; i < node_.integers[0]; ++i) {
      const Value choices = builder_.compute(Op::add, {items, builder_.constant(Scalar(step * i))});
      count = builder_.compute(Op::divide,
                               {builder_.compute(Op::multiply, {count, choices}), builder_.constant(Scalar(i + 1.0))});
    }
    return checked_length(count, row);
  }

  void write_items(const std::function<Size(const Size& row, const Size& item)>& position) {
    builder_.serial(rows_.begin, rows_.end, usual_length, [&](const Size& row) {
      builder_.lanes(offset(0, row), offset(0, row + 1), context_.machine.lanes, [&](const Size& item) {
        context_.store_in_order(root_, item, builder_.integer(position(row, item)));
      });
    });
  }

  Size longest(std::size_t operand) {
    const Value most = builder_.variable(builder_.integer(0), true);
    across_rows([&](const Size& row) {
      builder_.write(most,
                     builder_.compute(Op::maximum, {builder_.read(most), builder_.integer(length(operand, row))}));
    });
    return Builder::symbol(builder_.fold(Op::maximum, builder_.read(most)));
  }

  // Counted from a list's end, the combinations of a short list are the last of a longer list's.
  // So one table, for the block's longest list, serves every row by a plain copy.
  void members() {
    const Size entries = longest(0);
    const int table = context_.temporary(0, DType::int64, entries);
    Index chosen;
    tabulate(table, longest(1), builder_.variable(builder_.integer(0), false), chosen);
    write_items([&](const Size& row, const Size& item) {
      return offset(1, row + 1) + Builder::symbol(builder_.load(table, entries - offset(0, row + 1) + item));
    });
  }

  void tabulate(int table, const Size& items, Value filled, Index& chosen) {
    const std::vector<std::int64_t>& choose = context_.module[node_.operands[0]].integers;
    const std::int64_t gap = 1 - choose[1];
    const std::int64_t still_to_choose = choose[0] - std::ssize(chosen) - 1;
    const Size begin = chosen.empty() ? 0 : chosen.back() + gap;
    const Size end = items - gap * still_to_choose;
    const Size start = still_to_choose == 0 ? builder_.read_size(filled) : 0;
    const auto with_item = [&](const Size& item) {
      chosen.push_back(item);
      if (still_to_choose > 0) tabulate(table, items, filled, chosen);
      else builder_.store(table, start + item - begin, builder_.integer(chosen[node_.integers[0]] - items));
      chosen.pop_back();
    };
    if (still_to_choose > 0) {
      builder_.serial(begin, end, context_.machine.lanes, with_item);
    } else {
      builder_.lanes(begin, end, context_.machine.lanes, with_item);
      add_to(filled, builder_.integer(end - begin));
    }
  }

  // One item after another, as the order decides the bits. A grid has lanes enough to give each list one.
  void scan_lists() {
    const auto scan = [&](const Size& row) {
      const bool varies = context_.machine.is_grid;
      const Op op = combiner(node_.reducer);
      const Scalar start = op == Op::add ? Scalar(-0.0).cast(node_.type.dtype) : identity(op, node_.type.dtype);
      const Value total = builder_.variable(builder_.constant(start), varies);
      const Value next = builder_.variable(builder_.integer(offset(0, row)), varies);
      builder_.repeat(less(builder_.read_size(next), offset(0, row + 1)), context_.machine.lanes, [&] {
        const Size item = builder_.read_size(next);
        builder_.write(total, builder_.compute(op, {builder_.read(total), context_.load(node_.operands[1], {item})}));
        context_.store(root_, {item}, builder_.read(total));
        builder_.write(next, builder_.integer(item + 1));
        return less(item + 1, offset(0, row + 1));
      });
    };
    if (context_.machine.is_grid) across_rows(scan);
    else builder_.serial(rows_.begin, rows_.end, usual_length, scan);
  }

  void match_lists() {
    across_rows([&](const Size& row) {
      const Value differ =
          builder_.compute(Op::not_equal, {builder_.integer(length(0, row)), builder_.integer(length(1, row))});
      fail_at(differ, row, node_.failure);
    });
    if (context_.schedule.homes.at(root_).storage == Storage::registers) return;
    write_items([&](const Size& row, const Size& item) { return item - offset(0, row) + offset(1, row); });
  }

  Context& context_;
  Builder& builder_;
  const Stage& stage_;
  NodeId root_;
  const Node& node_;
  Context::Bounds rows_;
  std::optional<Size> run_width_;
  /// The variable that counts the items of new lists.
  Value items_ = loop::none;
};

}  // namespace

void lower_ragged_stage(Context& context, const Stage& stage, const std::string& comment) {
  RaggedStage(context, stage).lower(comment);
}

}  // namespace tracefuse::detail
