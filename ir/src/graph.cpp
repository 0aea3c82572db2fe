#include "tracefuse/ir/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tracefuse/ir/limits.h"

namespace tracefuse {
namespace detail {
namespace {

// Calls `visit` with the form, dotted name and position of each part of `type`.
template <class Visit>
void for_each_part(const Type& type, const std::string& name, std::size_t& part, Visit& visit) {
  if (type.form() != Type::Form::regular && type.form() != Type::Form::record) {
    visit(type, name, part++);
  }
  for (std::size_t i = 0; i < type.contents().size(); ++i) {
    for_each_part(type.contents()[i], type.form() == Type::Form::record ? name + "." + type.field(i) : name, part,
                  visit);
  }
}

template <class Visit>
void for_each_part(const Port& port, Visit visit) {
  std::size_t part = 0;
  for_each_part(port.type, port.name, part, visit);
}

std::set<std::string> output_symbols(const Module& module) {
  std::set<std::string> names;
  for (const Port& port : module.outputs) {
    for (const std::string& name : port.type.symbols()) names.insert(name);
  }
  return names;
}

}  // namespace

NodeId Module::append(Node node) {
  node.type = infer_type(*this, node);
  if (node.type.shape.size() > highest_rank)
    node.fail(ErrorKind::value, fmt::format("an array cannot have more than {} axes", highest_rank));
  if (nodes_.size() == most_graph_nodes) {
    node.fail(ErrorKind::unsupported,
              fmt::format("a graph cannot have more than {} nodes; write a long loop with fori_loop, or compile only "
                          "its body",
                          most_graph_nodes));
  }
  for (const Obligation& obligation : obligations(*this, node)) obligation.check({});
  if (has(node.op, property::makes_size)) {
    const std::string* name = node.type.target.as_symbol();
    if (name == nullptr || !makers_.emplace(*name, size()).second) {
      throw TypeError(std::string(info(node.op).name) + " needs a new symbol for its number of items");
    }
  }
  nodes_.push_back(std::move(node));
  return size() - 1;
}

std::optional<NodeId> Module::maker(const std::string& symbol) const {
  const auto found = makers_.find(symbol);
  return found == makers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<NodeId> Module::dependencies(NodeId id) const {
  std::vector<NodeId> result = nodes_[id].operands;
  if (makers_.empty()) return result;
  for (const std::string& name : nodes_[id].symbols()) {
    if (const auto node = maker(name); node && *node != id) result.push_back(*node);
  }
  return result;
}

std::vector<bool> Module::reachable(std::span<const NodeId> roots) const {
  std::vector<bool> live(size());
  for (const NodeId root : roots) live[root] = true;
  for (NodeId id = size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId dependency : dependencies(id)) live[dependency] = true;
  }
  return live;
}

NodeId Module::storage(NodeId part) const {
  return nodes_.at(part).op == Op::offsets ? nodes_[part].operands[0] : part;
}

std::vector<NodeId> Module::results() const {
  std::vector<NodeId> roots;
  for (const Port& port : outputs) {
    for (const NodeId part : port.parts) roots.push_back(storage(part));
  }
  for (const std::string& name : output_symbols(*this)) {
    if (const auto node = maker(name)) roots.push_back(*node);
  }
  return roots;
}

std::vector<std::vector<bool>> needed_parts(const Module& module) {
  std::vector<NodeId> roots = module.results();
  for (const Guard& guard : module.guards) roots.push_back(guard.value);
  const std::vector<bool> live = module.reachable(roots);
  std::set<std::string> symbols = output_symbols(module);
  for (NodeId id = 0; id < module.size(); ++id) {
    if (!live[id]) continue;
    for (std::string& name : module[id].symbols()) symbols.insert(std::move(name));
  }

  std::vector<std::vector<bool>> needed;
  for (const Port& port : module.inputs) {
    std::vector<bool>& parts = needed.emplace_back();
    for (const NodeId part : port.parts) {
      const std::string* items = module.type(part).target.as_symbol();
      parts.push_back(live[module.storage(part)] || (items != nullptr && symbols.contains(*items)));
    }
    // Offsets say where their content starts, so they are read whenever it is.
    for_each_part(port, [&](const Type& type, const std::string&, std::size_t part) {
      if (type.form() != Type::Form::var) return;
      const auto first = parts.begin() + static_cast<std::ptrdiff_t>(part);
      *first = std::any_of(first, first + static_cast<std::ptrdiff_t>(count_parts(type)), std::identity());
    });
  }
  return needed;
}

}  // namespace detail

Graph::Graph(detail::Module module) : module_(std::make_shared<const detail::Module>(std::move(module))) {
  detail::verify(*module_);
}

std::vector<Type> Graph::input_types() const {
  std::vector<Type> types(module_->inputs.size());
  std::ranges::transform(module_->inputs, types.begin(), &detail::Port::type);
  return types;
}

std::vector<Type> Graph::output_types() const {
  std::vector<Type> types;
  for (const detail::Port& port : module_->outputs) {
    if (!port.target) types.push_back(port.type);
  }
  return types;
}

std::vector<std::string> Graph::needed_columns() const {
  const auto needed = detail::needed_parts(*module_);
  std::set<std::string> names;
  for (std::size_t input = 0; input < needed.size(); ++input) {
    const std::vector<bool>& parts = needed[input];
    detail::for_each_part(module_->inputs[input], [&](const Type& type, const std::string& name, std::size_t part) {
      // Lists and options are named only where nothing inside them is.
      const auto first = parts.begin() + static_cast<std::ptrdiff_t>(part);
      const auto last = first + static_cast<std::ptrdiff_t>(detail::count_parts(type));
      if (*first && std::none_of(first + 1, last, std::identity())) names.insert(name);
    });
  }
  return {names.begin(), names.end()};
}

std::string Graph::str() const { return detail::to_text(*module_); }

}  // namespace tracefuse
