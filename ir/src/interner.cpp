#include "tracefuse/ir/interner.h"

#include <algorithm>

namespace tracefuse::detail {
namespace {

std::size_t hash_of(const Node& node) {
  auto hash = static_cast<std::size_t>(node.op);
  const auto mix = [&](std::uint64_t value) { hash = (hash ^ value ^ (value >> 32U)) * 0x9E3779B97F4A7C15ULL; };
  for (const NodeId operand : node.operands) mix(operand);
  for (const std::int64_t integer : node.integers) mix(static_cast<std::uint64_t>(integer));
  for (const Scalar& value : node.values) mix(value.bits());
  for (const Size& size : node.sizes) mix(static_cast<std::uint64_t>(size.constant_term()));
  for (const Size& size : node.type.shape) mix(static_cast<std::uint64_t>(size.constant_term()));
  return hash;
}

// Two nodes that each name a new size are equal whatever they call it.
bool same(const Node& a, const Node& b) {
  return a.op == b.op && a.operands == b.operands && a.integers == b.integers && a.sizes == b.sizes &&
         a.values == b.values && a.reducer == b.reducer && a.failure == b.failure && a.device == b.device &&
         (!a.callee || *a.callee == *b.callee) && (has(a.op, property::makes_size) || a.type == b.type);
}

}  // namespace

NodeId Interner::add(Module& module, Node node) {
  if (node.op == Op::input) return module.append(std::move(node));
  node.type = infer_type(module, node);
  if (has(node.op, property::commutative)) std::ranges::sort(node.operands);
  const std::size_t hash = hash_of(node);
  for (auto [entry, end] = seen_.equal_range(hash); entry != end; ++entry) {
    if (same(module[entry->second], node)) return entry->second;
  }
  const NodeId id = module.append(std::move(node));
  seen_.emplace(hash, id);
  return id;
}

}  // namespace tracefuse::detail
