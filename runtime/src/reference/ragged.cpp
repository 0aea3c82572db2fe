#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "../item_counts.h"
#include "reference.h"
#include "tracefuse/ir/evaluate.h"

namespace tracefuse::detail::reference {
namespace {

using Integers = std::vector<std::int64_t>;

struct List {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

Buffer to_buffer(const Integers& values) {
  return packed_copy(Buffer::borrow(values.data(), DType::int64, {std::ssize(values)}));
}

std::vector<List> lists_of(const Buffer& offsets) {
  std::vector<List> lists;
  for (std::int64_t row = 0; row + 1 < offsets.count(); ++row) {
    lists.push_back({integer_at(offsets, row), integer_at(offsets, row + 1) - integer_at(offsets, row)});
  }
  return lists;
}

// Offsets for `rows` lists of `count(row)` items. Gives a new size its value.
template <class Count>
Buffer make_axis(const Call& call, Count count) {
  Buffer result = Buffer::allocate(DType::int64, {add_items(call.frame.evaluate(call.node.type.rows()), 1)});
  const std::span offsets(static_cast<std::int64_t*>(result.data), result.count());
  offsets[0] = 0;
  for (std::int64_t row = 0; row + 1 < result.count(); ++row) {
    const std::int64_t own = count(row);
    if (own > most_list_items) call.node.fail(ErrorKind::memory, "a list has more items than any memory holds");
    offsets[row + 1] = add_items(offsets[row], own);
  }
  if (has(call.node.op, property::makes_size)) call.frame.sizes[*call.node.type.target.as_symbol()] = offsets.back();
  return result;
}

// `item(row, position in its list)` for every item of the first operand's lists.
template <class Item>
Buffer for_items(const Call& call, Item item) {
  Buffer result = call.allocate();
  std::int64_t row = 0;
  for (const List& list : lists_of(call.operands[0])) {
    for (std::int64_t i = 0; i < list.count; ++i) set(result, list.first + i, Scalar(item(row, i)));
    ++row;
  }
  return result;
}

Buffer checked_offsets(const Call& call) {
  const Buffer& raw = call.operands[0];
  const std::int64_t last = integer_at(raw, raw.count() - 1);
  return make_axis(call, [&](std::int64_t row) {
    if (integer_at(raw, row + 1) < integer_at(raw, row) || integer_at(raw, row + 1) > last) {
      call.node.fail(ErrorKind::value, fmt::format("offsets decrease or overrun at row {}", row));
    }
    return integer_at(raw, row + 1) - integer_at(raw, row);
  });
}

// The part of an old list that a row of `slice_lists` starts from. The three operands stand from `at`.
List rest_of_list(const Call& call, std::size_t at, std::int64_t row) {
  const std::int64_t old = integer_at(call.operands[at + 1], row);
  if (old < 0) return {};
  const std::int64_t start = integer_at(call.operands[at], old);
  const std::int64_t length = integer_at(call.operands[at], old + 1) - start;
  const std::int64_t skipped = std::clamp<std::int64_t>(integer_at(call.operands[at + 2], row), 0, length);
  return {start + skipped, length - skipped};
}

// Calls `visit` with each combination of the list's items, in lexicographic order.
template <class Visit>
void enumerate(const Node& combinations, const List& list, Integers& chosen, Visit& visit) {
  if (std::ssize(chosen) == combinations.integers[0]) {
    visit(chosen);
    return;
  }
  const std::int64_t from = chosen.empty() ? list.first : chosen.back() + 1 - combinations.integers[1];
  const std::int64_t kept_for_later =
      (combinations.integers[0] - std::ssize(chosen) - 1) * (1 - combinations.integers[1]);
  for (std::int64_t item = from; item < list.first + list.count - kept_for_later; ++item) {
    chosen.push_back(item);
    enumerate(combinations, list, chosen, visit);
    chosen.pop_back();
  }
}

Buffer count_combinations(const Call& call) {
  const std::vector<List> lists = lists_of(call.operands[0]);
  return make_axis(call, [&](std::int64_t row) {
    const std::int64_t chosen = call.node.integers[0];
    const std::int64_t choices = lists[row].count + (call.node.integers[1] * (chosen - 1));
    // Each step gives a binomial coefficient, and none is smaller than the one before.
    std::int64_t count = choices >= chosen ? 1 : 0;
    for (std::int64_t i = 1; i <= chosen && count <= most_list_items; ++i) {
      if (__builtin_mul_overflow(count, choices - chosen + i, &count)) return most_list_items + 1;
      count /= i;
    }
    return count;
  });
}

Buffer members(const Call& call) {
  Buffer result = call.allocate();
  std::int64_t filled = 0;
  Integers chosen;
  auto visit = [&](const Integers& items) { set(result, filled++, Scalar(items[call.node.integers[0]])); };
  for (const List& list : lists_of(call.operands[1]))
    enumerate(call.module[call.node.operands[0]], list, chosen, visit);
  ensure(filled == result.count(), "there are as many combinations as were counted");
  return result;
}

Buffer match_lists(const Call& call) {
  for (std::int64_t row = 0; row + 1 < call.operands[0].count(); ++row) {
    if (integer_at(call.operands[0], row + 1) != integer_at(call.operands[1], row + 1)) {
      call.node.fail(call.node.failure.kind, fmt::format("{} at row {}", call.node.failure.message, row));
    }
  }
  return for_items(call, [&](std::int64_t row, std::int64_t i) { return integer_at(call.operands[1], row) + i; });
}

// Awkward's rule: the first item leads until one is strictly better.
std::int64_t find_best(const Call& call, const List& list) {
  std::int64_t best = -1;
  for (std::int64_t i = 0; i < list.count; ++i) {
    if (best < 0) best = i;
    std::array pair{item_at(call.operands[0], list.first + i), item_at(call.operands[0], list.first + best)};
    if (call.node.reducer == Reducer::argmax) std::swap(pair[0], pair[1]);
    if (evaluate(Op::less, DType::bool_, pair).as<bool>()) best = i;
  }
  return best;
}

Buffer sort_lists(const Call& call) {
  Integers order(call.operands[1].count());
  std::iota(order.begin(), order.end(), 0);
  for (const List& list : lists_of(call.operands[0])) {
    std::ranges::sort(std::span(order).subspan(list.first, list.count), {},
                      [&](std::int64_t item) { return std::pair(integer_at(call.operands[1], item), item); });
  }
  return to_buffer(order);
}

Buffer scan_lists(const Call& call) {
  Buffer result = packed_copy(call.operands[1]);
  for (const List& list : lists_of(call.operands[0])) {
    for (std::int64_t i = list.first + 1; i < list.first + list.count; ++i)
      set(result, i,
          evaluate(combiner(call.node.reducer), result.dtype, std::array{item_at(result, i - 1), item_at(result, i)}));
  }
  return result;
}

Buffer reduce_at(const Call& call) {
  Buffer result = call.allocate();
  const Op op = combiner(call.node.reducer);
  for (std::int64_t i = 0; i < result.count(); ++i) set(result, i, identity(op, result.dtype));
  for (std::int64_t i = 0; i < call.operands[0].count(); ++i) {
    if (const std::int64_t at = integer_at(call.operands[1], i); at >= 0)
      set(result, at, evaluate(op, result.dtype, std::array{item_at(call.operands[0], i), item_at(result, at)}));
  }
  return result;
}

Buffer pick(const Call& call) {
  const std::vector<List> lists = lists_of(call.operands[0]);
  Integers result;
  for (std::int64_t i = 0; i < call.operands[1].count(); ++i) {
    const std::int64_t row = integer_at(call.operands[1], i);
    const std::int64_t position = integer_at(call.operands[2], i);
    result.push_back(row >= 0 && position >= 0 && position < lists[row].count ? lists[row].first + position : -1);
  }
  return to_buffer(result);
}

template <class Reduce>
Buffer for_lists(const Call& call, const Buffer& offsets, Reduce reduce) {
  Buffer result = call.allocate();
  std::int64_t row = 0;
  for (const List& list : lists_of(offsets)) set(result, row++, reduce(list));
  return result;
}

}  // namespace

Buffer evaluate_ragged(const Call& call) {
  const std::vector<Buffer>& operands = call.operands;
  const Reducer reducer = call.node.reducer;
  using Row = std::int64_t;
  switch (call.node.op) {
    case Op::offsets: return checked_offsets(call);
    case Op::regular: return make_axis(call, [size = call.frame.evaluate(call.node.sizes[0])](Row) { return size; });
    case Op::filter: return make_axis(call, [&](Row row) { return item_at(operands[0], row).as<std::int64_t>(); });
    case Op::lists:
      return make_axis(call, [&](Row row) { return std::max<std::int64_t>(integer_at(operands[0], row), 0); });
    case Op::sort_lists: return sort_lists(call);
    case Op::scan_lists: return scan_lists(call);
    case Op::reduce_at: return reduce_at(call);
    case Op::pick: return pick(call);
    case Op::nest:
      return make_axis(call, [&](Row row) {
        return integer_at(operands[1], integer_at(operands[0], row + 1)) -
               integer_at(operands[1], integer_at(operands[0], row));
      });
    case Op::slice_lists:
      return make_axis(call, [&](Row row) {
        return std::clamp<std::int64_t>(integer_at(operands[3], row), 0, rest_of_list(call, 0, row).count);
      });
    case Op::combinations: return count_combinations(call);
    case Op::parents: return for_items(call, [](Row row, std::int64_t) { return row; });
    case Op::local_index:
      return for_items(call, [&](Row row, std::int64_t i) {
        const std::int64_t item = integer_at(operands[0], row) + i;
        return item - integer_at(operands[0], integer_at(operands[1], item));
      });
    case Op::sliced_items:
      return for_items(call, [&](Row row, std::int64_t i) { return rest_of_list(call, 1, row).first + i; });
    case Op::members: return members(call);
    case Op::match_lists: return match_lists(call);
    case Op::counts: return for_lists(call, operands[0], [](const List& list) { return Scalar(list.count); });
    case Op::reduce_lists:
      return for_lists(call, operands[1], [&](const List& list) {
        return finds_position(reducer) ? Scalar(find_best(call, list))
                                       : fold(reducer, operands[0], list.first, list.count);
      });
    default: raise(ErrorKind::internal, fmt::format("the reference nplike lacks {}", info(call.node.op).name));
  }
}

}  // namespace tracefuse::detail::reference
