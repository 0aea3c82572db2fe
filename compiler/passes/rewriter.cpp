#include "rewriter.h"

namespace tracefuse::detail {

NodeId Rewriter::append(Node node) {
  node.origin = origin_;
  return options_.merge_equal_nodes ? interner_.add(result_, std::move(node)) : result_.append(std::move(node));
}

NodeId Rewriter::add(Node node) {
  if (options_.rule) {
    if (const auto replacement = options_.rule(*this, node)) return *replacement;
  }
  return append(std::move(node));
}

NodeId Rewriter::copy(Node node) {
  for (NodeId& operand : node.operands) operand = mapped_[operand];
  for (Size& size : node.type.shape) size = size.substitute(options_.sizes);
  for (Size& size : node.sizes) size = size.substitute(options_.sizes);
  const Size items = node.type.target = node.type.target.substitute(options_.sizes);
  const bool makes_size = has(node.op, property::makes_size);
  origin_ = node.origin;
  const NodeId id = add(std::move(node));
  if (makes_size && result_.type(id).target != items) options_.sizes[*items.as_symbol()] = result_.type(id).target;
  return id;
}

Port Rewriter::copy(const Port& port) const {
  Port result = port;
  result.type = port.type.map_sizes([&](const Size& size) { return size.substitute(options_.sizes); });
  for (NodeId& part : result.parts) part = mapped_[part];
  return result;
}

Module Rewriter::rewrite(const Module& source, Options options) {
  Rewriter self(std::move(options));
  self.mapped_.resize(source.size());
  for (NodeId id = 0; id < source.size(); ++id) {
    self.source_ = id;
    if (self.options_.keep.empty() || self.options_.keep[id]) self.mapped_[id] = self.copy(source[id]);
  }

  Module& result = self.result_;
  for (const Port& port : source.inputs) result.inputs.push_back(self.copy(port));
  for (const Port& port : source.outputs) {
    Port copied = self.copy(port);
    for (std::size_t i = 0; i < port.parts.size(); ++i) {
      // A computed result has memory of its own, even where it equals an argument or a table.
      const Node& node = result[copied.parts[i]];
      if (!node.is_table() && (node.op != Op::input || source[port.parts[i]].op == Op::input)) continue;
      self.origin_ = source[port.parts[i]].origin;
      copied.parts[i] = self.append({.op = Op::copy, .operands = {copied.parts[i]}});
    }
    result.outputs.push_back(std::move(copied));
  }
  result.guards = source.guards;
  for (Guard& guard : result.guards) guard.value = self.mapped_[guard.value];
  result.arguments = source.arguments;
  result.returns = source.returns;
  return std::move(result);
}

}  // namespace tracefuse::detail
