// Sorting each list, stably. In a short list each item counts those that belong before it, which takes no branch on the
// keys. A long one goes through a bitonic network, which needs no room beyond the result.

#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// Counting takes quadratic time.
constexpr std::int64_t longest_counted_list = 192;
constexpr int most_levels = 62;

class ListSort {
 public:
  ListSort(Context& context, NodeId root)
      : context_(context), builder_(context.builder), root_(root), node_(context.module[root]) {}

  void sort_rows(const Context::Bounds& rows) {
    builder_.serial(rows.begin, rows.end, usual_length, [&](const Size& row) {
      const Size begin = context_.offset(node_.operands[0], row);
      const Size length = context_.offset(node_.operands[0], row + 1) - begin;
      const Size is_long = Builder::symbol(builder_.cast(builder_.less(longest_counted_list, length), DType::int64));
      count_ranks(begin, length * (1 - is_long));
      // The position keeps all that the network needs inside this loop, which most lists skip.
      builder_.serial(0, is_long, 1, [&](const Size& zero) { run_network(begin + zero, length + zero); });
    });
  }

 private:
  Value key(const Size& item) { return context_.load(node_.operands[1], {item}); }

  Value precedes(Value key_a, Value key_b, Value is_earlier) {
    const Value ties = builder_.both(builder_.compute(Op::equal, {key_a, key_b}), is_earlier);
    return builder_.compute(Op::bitwise_or, {builder_.compute(Op::less, {key_a, key_b}), ties});
  }

  void count_ranks(const Size& begin, const Size& length) {
    // As wide as the keys, so that no mask changes its width.
    const DType counter = std::max(context_.module.type(node_.operands[1]).dtype, DType::int32);
    const auto narrow = [&](const Size& position) { return builder_.cast(builder_.integer(position), counter); };
    builder_.lanes(0, length, context_.machine.lanes, [&](const Size& own) {
      const Value rank = builder_.variable(narrow(0), true);
      builder_.serial(0, length, context_.machine.lanes, [&](const Size& other) {
        const Value is_before =
            precedes(key(begin + other), key(begin + own), builder_.compute(Op::less, {narrow(other), narrow(own)}));
        builder_.write(rank, builder_.compute(Op::add, {builder_.read(rank), builder_.cast(is_before, counter)}));
      });
      const Size place = begin + Builder::symbol(builder_.cast(builder_.read(rank), DType::int64));
      context_.store(root_, {place}, builder_.integer(begin + own));
    });
  }

  // Every exchange puts the lesser item first, so items past the end act as the greatest and are left out.
  void run_network(const Size& begin, const Size& length) {
    builder_.lanes(begin, begin + length, usual_length,
                   [&](const Size& item) { context_.store(root_, {item}, builder_.integer(item)); });
    const Size last_level = builder_.bisect(0, most_levels, length, [&](const Size& level) {
      return builder_.less(builder_.apply(Op::left_shift, 1, level), length);
    });
    builder_.serial(0, last_level + 1, 1, [&](const Size& level) {
      builder_.serial(0, level + 1, 1, [&](const Size& step) {
        builder_.barrier();
        exchange(begin, length, level - step, builder_.less(step, 1));
      });
    });
  }

  // Pairs each position in which `bit` is clear with one in which it is set: its mirror image, or else its twin.
  void exchange(const Size& begin, const Size& length, const Size& bit, Value mirrors) {
    const Size gap = builder_.apply(Op::left_shift, 1, bit);
    const Size flipped =
        Builder::symbol(builder_.select(mirrors, builder_.integer(gap * 2 - 1), builder_.integer(gap)));
    const Size rest = builder_.apply(Op::bitwise_and, length, gap * 2 - 1);
    const Size pairs = builder_.apply(Op::right_shift, length - rest, 1) + Size::min(rest, gap);
    builder_.lanes(0, pairs, usual_length, [&](const Size& pair) {
      const Size low = pair + builder_.apply(Op::bitwise_and, pair, 0 - gap);
      const Size partner = builder_.apply(Op::bitwise_xor, low, flipped);
      const Size high = Builder::symbol(
          builder_.select(builder_.less(partner, length), builder_.integer(partner), builder_.integer(low)));
      const Value first = context_.load(root_, {begin + low});
      const Value second = context_.load(root_, {begin + high});
      const Value swaps = precedes(key(Builder::symbol(second)), key(Builder::symbol(first)),
                                   builder_.compute(Op::less, {second, first}));
      context_.store(root_, {begin + low}, builder_.select(swaps, second, first));
      context_.store(root_, {begin + high}, builder_.select(swaps, first, second));
    });
  }

  Context& context_;
  Builder& builder_;
  NodeId root_;
  const Node& node_;
};

}  // namespace

void lower_list_sort(Context& context, const Stage& stage, const std::string& comment) {
  context.allocate(stage.roots[0]);
  if (context.machine.follows_lists && lower_list_selection(context, stage, comment)) return;
  // A list has all lanes to itself.
  if (!context.machine.follows_lists) context.plan.work[stage.span].emplace_back(context.machine.lanes);
  context.builder.stage(comment, [&] { ListSort(context, stage.roots[0]).sort_rows(context.bounds(stage.span)); });
}

}  // namespace tracefuse::detail
