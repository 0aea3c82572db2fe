#include "chunk_sizes.h"

#include <algorithm>
#include <ranges>

namespace tracefuse::detail {

void ChunkSizes::add(const Base& base) {
  bases_.push_back(base);
  wholes_[*base.own.as_symbol()] = base.whole;
  note(base.own);
}

void ChunkSizes::note(const Size& own) {
  const std::pair pair(whole(own), own);
  if (std::ranges::count(noted_, pair) == 0) noted_.push_back(pair);
}

const ChunkSizes::Base* ChunkSizes::base_of(const Size& own) const {
  for (const std::string& name : own.symbols()) {
    if (wholes_.contains(name)) return &*std::ranges::find(bases_, Size::symbol(name), &Base::own);
  }
  return nullptr;
}

std::optional<Size> ChunkSizes::of_whole(const Size& whole) const {
  if (whole == 0) return std::nullopt;
  if (const auto found = std::ranges::find(noted_, whole, &std::pair<Size, Size>::first); found != noted_.end())
    return found->second;
  for (const auto& base : std::views::reverse(bases_)) {
    if (const auto factor = Size::exact_divide(whole, base.whole); factor && !base.whole.constant())
      return base.own * *factor;
  }
  return std::nullopt;
}

std::vector<std::size_t> ChunkSizes::cut_axes(const Shape& shape) const {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (base_of(shape[axis]) != nullptr) axes.push_back(axis);
  }
  return axes;
}

// A chunk is a run of items for each position along the axes before its own, so those must hold as many.
bool ChunkSizes::adapt_reshape(const Shape& from, std::size_t axis, Shape& to) const {
  const Base& base = *base_of(from[axis]);
  for (std::size_t own = 0; own < to.size(); ++own) {
    const auto factor = Size::exact_divide(to[own], base.whole);
    if (!factor || *factor == 0 || product(std::span(to).first(own)) != product(std::span(from).first(axis))) continue;
    to[own] = base.own * *factor;
    return true;
  }
  return false;
}

// The ops whose type rules take the node's word for its shape, or do not tie an operand's rows to the result's.
bool ChunkSizes::adapt(const Module& module, Node& node) const {
  const Shape& from = module.type(node.operands[0]).shape;
  const std::vector<std::size_t> cut = cut_axes(from);
  Shape& to = node.type.shape;
  const auto keeps_positions = [&] { return node.integers[cut[0]] == 1 && node.sizes[cut[0]] == 0; };
  switch (node.op) {
    case Op::search: return cut.empty();
    case Op::broadcast: to[cut[0] + to.size() - from.size()] = from[cut[0]]; return true;
    case Op::reshape: return adapt_reshape(from, cut[0], to);
    case Op::slice:
      if (!keeps_positions()) return false;
      [[fallthrough]];
    case Op::conform: return std::exchange(to[cut[0]], from[cut[0]]) == whole(from[cut[0]]);
    case Op::update: {
      const Shape& values = module.type(node.operands[1]).shape;
      return !cut.empty() && cut_axes(values) == cut &&
             (node.integers[cut[0]] == 0 || (keeps_positions() && values[cut[0]] == from[cut[0]]));
    }
    default: return node.op != Op::restride && node.op != Op::call && !has(node.op, property::control);
  }
}

std::optional<Node> ChunkSizes::localise(const Module& module, Node node) const {
  if (!adapt(module, node)) return std::nullopt;
  if (has(node.op, property::makes_size)) node.type.target = Size::symbol("chunk_" + *node.type.target.as_symbol());
  try {
    node.type = infer_type(module, node);
  } catch (const TypeError&) {
    return std::nullopt;
  }
  const std::size_t cut = cut_axes(node.type.shape).size();
  const bool reduces = node.op == Op::reduce || node.op == Op::reduce_at || node.op == Op::matmul;
  return cut == 1 || (cut == 0 && reduces) ? std::optional(std::move(node)) : std::nullopt;
}

}  // namespace tracefuse::detail
