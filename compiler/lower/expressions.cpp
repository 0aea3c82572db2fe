#include "expressions.h"

#include <algorithm>

#include "../passes/updates.h"
#include "accumulator.h"
#include "float16.h"

namespace tracefuse::detail {

using loop::Builder;
using loop::Value;

const Value* Expressions::remembered(NodeId id, const Index& index) const {
  for (auto [entry, end] = values_.equal_range(id); entry != end; ++entry) {
    if (entry->second.first == index) return &entry->second.second;
  }
  return nullptr;
}

// No such item is ever used. Its index may collapse to a constant, though, and a load there would leave its loop.
bool Expressions::has_no_items(NodeId id) const {
  return std::ranges::count(context_.module.type(id).shape, Size(0)) > 0;
}

Value Expressions::value(NodeId id, const Index& index) {
  const Builder::ForNode for_node(builder_, id);
  if (const Value* known = remembered(id, index)) return *known;
  if (context_.module.type(id).is_index()) return to_value(position(id, index));
  if (has_no_items(id)) return builder_.constant(Scalar().cast(context_.module.type(id).dtype));
  return context_.schedule.is_stored[id] ? context_.load(id, index, mask_) : compute_root(id, index);
}

Value Expressions::compute_root(NodeId id, const Index& index) {
  const Builder::ForNode for_node(builder_, id);
  if (const Value* known = remembered(id, index)) return *known;
  const Value result = context_.module.type(id).is_index() ? to_value(compute_position(id, index)) : compute(id, index);
  remember(id, index, result);
  return result;
}

void Expressions::store_root(NodeId id, const Index& index) {
  const Builder::ForNode for_node(builder_, id);
  const Node& node = context_.module[id];
  if (context_.schedule.methods[id] == Method::overwrite) {
    overwrite(id, index);
  } else if (node.op == Op::complex) {
    for (const int component : {0, 1}) {
      const Value part = value(node.operands[component], index);
      builder_.store(context_.memory(id), context_.component_address(id, index, component), part);
    }
  } else {
    context_.store(id, index, compute_root(id, index));
  }
}

void Expressions::overwrite(NodeId id, const Index& index) {
  const Node& node = context_.module[id];
  Index target = index;
  Position place;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (node.integers[axis] == 0) place = position(node.operands[2], {index[axis]});
    target[axis] = node.integers[axis] == 0 ? place.at : node.sizes[axis] + index[axis] * node.integers[axis];
  }
  const Value item = value(node.operands[1], index);
  // Items that are assigned stay checked. Past an axis of 0 all strides are 0, so lanes would share an address.
  if (product(node.type.shape) == 0) return;
  const bool may_meet = ordered_axis(context_.module, node) || place.is_valid != loop::none;
  if (may_meet && builder_.is_varying(place.at)) {
    builder_.combine(context_.memory(id), context_.address(id, target), Op::copy, item, place.is_valid);
  } else if (place.is_valid != loop::none) {
    builder_.serial(0, Builder::symbol(builder_.cast(place.is_valid, DType::int64)), 1,
                    [&](const Size&) { context_.store(id, target, item); });
  } else {
    context_.store(id, target, item);
  }
}

Value Expressions::updated_item(const Node& node, const Index& index) {
  Index within = index;
  Value is_inside = loop::none;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (covers_axis(context_.module, node, axis)) continue;
    within[axis] = index[axis] - node.sizes[axis];
    is_inside = builder_.both(is_inside, is_below(within[axis], context_.module.type(node.operands[1]).shape[axis]));
  }
  const Value inside = where(is_inside).value(node.operands[1], within);
  return builder_.select(is_inside, inside, value(node.operands[0], index));
}

Value Expressions::cast(const Node& node, const Index& index) {
  Value number = value(node.operands[0], index);
  if (context_.module.type(node.operands[0]).dtype == DType::float16) number = from_float16(builder_, number);
  return node.type.dtype == DType::float16 ? to_float16(builder_, number) : builder_.cast(number, node.type.dtype);
}

Expressions& Expressions::where(Value condition) {
  if (condition == loop::none) return *this;
  std::unique_ptr<Expressions>& narrower = narrower_[condition];
  if (!narrower)
    narrower = std::make_unique<Expressions>(Expressions(context_, builder_.both(mask_, condition), lists_));
  return *narrower;
}

Value Expressions::to_value(const Position& position) {
  const Value at = builder_.integer(position.at);
  return position.is_valid == loop::none ? at : builder_.select(position.is_valid, at, builder_.integer(-1));
}

Value Expressions::is_below(const Size& position, const Size& end) {
  return builder_.compute(Op::less, {builder_.cast(builder_.integer(position), DType::uint64),
                                     builder_.cast(builder_.integer(end), DType::uint64)});
}

Expressions::Position Expressions::position(NodeId id, const Index& index) {
  const Builder::ForNode for_node(builder_, id);
  if (has_no_items(id)) return {0, builder_.constant(Scalar(false))};
  const Value* known = remembered(id, index);
  const bool is_formula = context_.module[id].op == Op::match_lists && context_.schedule.home(id) != nullptr;
  if (known == nullptr && (is_formula || !context_.schedule.is_stored[id])) return compute_position(id, index);
  const Size at = Builder::symbol(known != nullptr ? *known : context_.load(id, index, mask_));
  return {at, context_.module.type(id).may_be_none() ? builder_.less(-1, at) : loop::none};
}

Expressions::Position Expressions::compute_position(NodeId id, const Index& index) {
  const Node& node = context_.module[id];
  const std::vector<NodeId>& operands = node.operands;
  switch (node.op) {
    case Op::positions: return {index[0]};
    case Op::parents: return {lists_->row_of(operands[0], index[0])};
    case Op::pick: return pick(node, index);
    case Op::match_lists: return {matched_position(id, index[0])};
    case Op::as_index: {
      const Size at = Builder::symbol(value(operands[0], index));
      return {at, is_below(at, node.type.target)};
    }
    case Op::members: {
      const Size at = lists_->members(operands[0], index[0], mask_)[node.integers[0]];
      lists_->remember(operands[1], at, lists_->row_of(operands[0], index[0]));
      return {at};
    }
    case Op::sliced_items: {
      const Size row = lists_->row_of(operands[0], index[0]);
      const Size at = sliced_list(node, 1, row).begin + index[0] - context_.offset(operands[0], row, mask_);
      lists_->remember(operands[1], at, position(operands[2], {row}).at);
      return {at};
    }
    case Op::gather: {
      const Position row = position(operands[1], {index[0]});
      Index source = index;
      source[0] = row.at;
      const Position found = where(row.is_valid).position(operands[0], source);
      return {found.at, builder_.both(row.is_valid, found.is_valid)};
    }
    default: return position(operands[0], source_index(node, index));
  }
}

Expressions::Position Expressions::pick(const Node& node, const Index& index) {
  const Position row = position(node.operands[1], index);
  const Value mask = builder_.both(mask_, row.is_valid);
  const Size begin = context_.offset(node.operands[0], row.at, mask);
  const Size within = Builder::symbol(value(node.operands[2], index));
  lists_->remember(node.operands[0], begin + within, row.at);
  return {begin + within, is_below(within, context_.offset(node.operands[0], row.at + 1, mask) - begin)};
}

// The same items in the same order, though each side may number this block's items differently.
Size Expressions::matched_position(NodeId id, const Size& item) {
  const Node& node = context_.module[id];
  const auto first_item = [&](const Size& items) {
    return context_.bounds(context_.pipeline.span_of(items).value()).begin;
  };
  const bool is_here = context_.schedule.homes.at(id).pipeline == context_.pipeline_number;
  Size at = is_here ? item - first_item(node.type.rows()) + first_item(node.type.target) : item;
  if (const auto row = lists_->known_row(node.operands[0], item)) lists_->remember(node.operands[1], at, *row);
  return at;
}

Context::Bounds Expressions::sliced_list(const Node& node, std::size_t at, const Size& row) {
  const Position old = position(node.operands[at + 1], {row});
  const Value mask = builder_.both(mask_, old.is_valid);
  const Size begin = context_.offset(node.operands[at], old.at, mask);
  const Size end = context_.offset(node.operands[at], old.at + 1, mask);
  const Scalar* constant = context_.module[node.operands[at + 2]].fill();
  if (constant != nullptr && constant->as<std::int64_t>() <= 0) return {begin, end};
  const Size skipped = Builder::symbol(value(node.operands[at + 2], {row}));
  return {begin + Size::min(Size::max(skipped, 0), end - begin), end};
}

// Counts the entries before the value, in an order with NaN last.
Value Expressions::search(const Node& node, const Index& index) {
  const Value wanted = value(node.operands[1], index);
  const auto precedes = [&](Value a, Value b) {
    const Value is_less = builder_.compute(Op::less, {a, b});
    if (!is_float(builder_.dtype(a))) return is_less;
    const Value only_b_is_nan =
        builder_.both(builder_.compute(Op::not_equal, {b, b}), builder_.compute(Op::equal, {a, a}));
    return builder_.compute(Op::bitwise_or, {is_less, only_b_is_nan});
  };
  const Size& entries = context_.module.type(node.operands[0]).rows();
  return builder_.integer(builder_.bisect(0, entries, Builder::symbol(wanted), [&](const Size& count) {
    const Value entry = context_.load(node.operands[0], {count - 1});
    return node.integers[0] != 0 ? builder_.compute(Op::invert, {precedes(wanted, entry)}) : precedes(entry, wanted);
  }));
}

Value Expressions::compute(NodeId id, const Index& index) {
  const Node& node = context_.module[id];
  const std::vector<NodeId>& operands = node.operands;
  if (node.op == Op::restride) return where(has_diagonal_items(node)).value(operands[0], source_index(node, index));
  if (has(node.op, property::view)) return value(operands[0], source_index(node, index));
  switch (node.op) {
    case Op::constant: return builder_.constant(node.values[0]);
    case Op::size: return builder_.checked_integer(node.sizes[0]);
    case Op::arange: return builder_.integer(index[0]);
    case Op::search: return search(node, index);
    case Op::gather: {
      const Position row = position(operands[1], {index[0]});
      Index source = index;
      source[0] = row.at;
      const Value item = where(row.is_valid).value(operands[0], source);
      if (row.is_valid == loop::none) return item;
      return builder_.select(row.is_valid, item, builder_.constant(Scalar().cast(node.type.dtype)));
    }
    case Op::copy: return value(operands[0], index);
    case Op::cast: return cast(node, index);
    case Op::update: return updated_item(node, index);
    case Op::real:
    case Op::imag: {
      const int from = context_.memory(operands[0]);
      return builder_.load(from, context_.component_address(operands[0], index, node.op == Op::imag ? 1 : 0), mask_);
    }
    case Op::reduce: return unrolled_reduction(node, index);
    case Op::counts:
      return builder_.integer(context_.offset(operands[0], index[0] + 1, mask_) -
                              context_.offset(operands[0], index[0], mask_));
    case Op::local_index:
      return builder_.integer(index[0] - context_.offset(operands[0], position(operands[1], index).at, mask_));
    case Op::check: {
      const Value fails = builder_.compute(Op::invert, {value(operands[1], index)});
      FailureSite site{node.failure, node.origin};
      site.names_row = operands.size() > 2;
      if (site.names_row) site.span = context_.pipeline.span_of(context_.module.type(operands[2]).target);
      context_.fail_if(builder_.both(mask_, fails), site, site.names_row ? value(operands[2], index) : loop::none);
      return value(operands[0], index);
    }
    default: break;
  }
  std::vector<Value> values(operands.size());
  std::ranges::transform(operands, values.begin(), [&](NodeId operand) { return value(operand, index); });
  return builder_.compute(node.op, std::move(values));
}

Value Expressions::unrolled_reduction(const Node& node, const Index& index) {
  const ValueType& source = context_.module.type(node.operands[0]);
  Shape reduced;
  for (const std::int64_t axis : node.integers) reduced.push_back(source.shape[axis]);
  std::vector<Value> items;
  for (std::int64_t flat = 0; flat < product(reduced).constant_term(); ++flat) {
    const Index within = unravel(builder_, flat, reduced);
    Index full = index;
    for (std::size_t i = 0; i < within.size(); ++i) full.insert(full.begin() + node.integers[i], within[i]);
    items.push_back(value(node.operands[0], full));
  }

  if (node.reducer != Reducer::sum || items.empty()) {
    const Accumulator accumulator(builder_, node.reducer, source.dtype);
    Accumulator::State state = accumulator.initial();
    for (std::int64_t i = 0; i < std::ssize(items); ++i) state = accumulator.absorb(state, items[i], i);
    return accumulator.result(state);
  }
  // So few items, added pairwise in their own dtype, are as accurate as in NumPy.
  for (std::size_t gap = 1; gap < items.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < items.size(); i += 2 * gap)
      items[i] = builder_.compute(Op::add, {items[i], items[i + gap]});
  }
  return items[0];
}

// Runs of axes with equal products map to each other, so that an axis which a reshape keeps costs no division.
Index Expressions::reshaped(const Index& index, const Shape& to, const Shape& from) const {
  for (std::ptrdiff_t i = 1; i < std::ssize(to); ++i) {
    for (std::ptrdiff_t j = 1; j < std::ssize(from); ++j) {
      if (product(std::span(to).first(i)) != product(std::span(from).first(j))) continue;
      Index outer = unravel(builder_, ravel(index, {to.begin(), to.begin() + i}), {from.begin(), from.begin() + j});
      const Index inner =
          reshaped({index.begin() + i, index.end()}, {to.begin() + i, to.end()}, {from.begin() + j, from.end()});
      outer.insert(outer.end(), inner.begin(), inner.end());
      return outer;
    }
  }
  return unravel(builder_, ravel(index, to), from);
}

// Along a diagonal, strides can cancel. The load then leaves its loop, and would run even if that is empty.
Value Expressions::has_diagonal_items(const Node& restride) {
  Value has_items = loop::none;
  for (std::size_t own = 0; own < restride.type.shape.size(); ++own) {
    std::int64_t axes = 0;
    for (std::size_t axis = 0; axis < context_.module.type(restride.operands[0]).shape.size(); ++axis)
      axes += restride.weight(axis, own);
    if (axes > 1) has_items = builder_.both(has_items, builder_.less(0, restride.type.shape[own]));
  }
  return has_items;
}

Index Expressions::source_index(const Node& node, const Index& index) {
  const Shape& from = context_.module.type(node.operands[0]).shape;
  if (node.op == Op::reshape) return reshaped(index, node.type.shape, from);
  if (node.op == Op::restride) {
    Index sums(from.size());
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      for (std::size_t own = 0; own < index.size(); ++own)
        sums[axis] = sums[axis] + index[own] * node.weight(axis, own);
    }
    return sums;
  }
  Index source(index.end() - std::ssize(from), index.end());
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (node.op == Op::broadcast && from[axis] == 1) source[axis] = 0;
    if (node.op == Op::transpose) source[node.integers[axis]] = index[axis];
    if (node.op == Op::slice) source[axis] = node.sizes[axis] + index[axis] * node.integers[axis];
  }
  return source;
}

}  // namespace tracefuse::detail
