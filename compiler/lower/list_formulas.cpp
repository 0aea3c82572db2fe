#include "list_formulas.h"

#include <algorithm>

namespace tracefuse::detail {

using loop::Builder;
using loop::Value;

ListFormulas::Item* ListFormulas::known(NodeId axis, const Size& position) {
  const auto found =
      std::ranges::find_if(items_, [&](const Item& item) { return item.axis == axis && item.position == position; });
  return found == items_.end() ? nullptr : &*found;
}

std::optional<Size> ListFormulas::known_row(NodeId axis, const Size& item) {
  const Item* found = known(axis, item);
  return found == nullptr ? std::nullopt : std::optional(found->row);
}

ListFormulas::Item& ListFormulas::find(NodeId axis, const Size& position) {
  if (Item* found = known(axis, position)) return *found;
  if (const Node& node = context_.module[axis]; node.op == Op::regular) {
    remember(axis, position, node.type.rows() == 1 ? 0 : builder_.quotient(position, node.sizes[0]));
  } else {
    const auto [first, end] = context_.readable_rows(axis);
    const auto starts_before = [&](const Size& row) { return builder_.less(context_.offset(axis, row), position + 1); };
    remember(axis, position, builder_.bisect(first, end - 1, position, starts_before));
  }
  return items_.back();
}

Index ListFormulas::members(NodeId combinations, const Size& item, Value mask) {
  Item& combination = find(combinations, item);
  if (combination.members.empty() || (combination.mask != loop::none && combination.mask != mask)) {
    combination.mask = mask;
    combination.members = unrank(combination);
  }
  return combination.members;
}

// The most items that have no more pairs than this. The root is exact wherever it is a whole number.
Size ListFormulas::items_for_pairs(const Size& pairs) {
  const Value root = builder_.compute(Op::sqrt, {builder_.cast(builder_.integer(pairs * 8 + 1), DType::float64)});
  const Size whole = Builder::symbol(builder_.cast(builder_.cast(root, DType::int32), DType::int64));
  return builder_.apply(Op::right_shift, whole + 1, 1);
}

// Each quotient is exact. A list's combinations were counted first, which bounds the products.
Value ListFormulas::binomial(const Size& items, std::int64_t chosen) {
  Value count = builder_.integer(items);
  for (std::int64_t i = 1; i < chosen; ++i) {
    const Value product = builder_.compute(Op::multiply, {count, builder_.integer(items - i)});
    count = i == 1 ? builder_.with(Op::right_shift, product, 1) : builder_.with(Op::divide, product, i + 1);
  }
  return count;
}

// The combinatorial number system: the number of combinations after this one is a sum of C(d, k), C(d', k - 1) and so
// on, where each d counts the items after a member. With replacement, the list acts as one that is k - 1 longer.
Index ListFormulas::unrank(const Item& combination) {
  const NodeId lists = context_.module[combination.axis].operands[0];
  const std::vector<std::int64_t>& choose = context_.module[combination.axis].integers;
  const std::int64_t replacement = choose[1];
  const Size last = context_.offset(lists, combination.row + 1, combination.mask) - 1;
  Size later = context_.offset(combination.axis, combination.row + 1, combination.mask) - 1 - combination.position;
  Size most = last - context_.offset(lists, combination.row, combination.mask) + replacement * (choose[0] - 1);
  Index members;
  for (std::int64_t left = choose[0]; left > 1; --left) {
    const auto fits = [&](const Size& items) {
      return builder_.less(Builder::symbol(binomial(items, left)), later + 1);
    };
    const Size after = left == 2 ? items_for_pairs(later) : builder_.bisect(left - 1, most, later, fits);
    members.push_back(last - after + replacement * (left - 1));
    later = Builder::symbol(builder_.integer(later - Builder::symbol(binomial(after, left))));
    most = after - 1;
  }
  members.push_back(last - later);
  return members;
}

}  // namespace tracefuse::detail
