// A lazy argument's wrappers become the first nodes of the graph, so they fuse with it, and what is dead in them is
// not read.

#include <fmt/core.h>

#include <algorithm>

#include "../passes/common_subexpressions.h"
#include "../passes/dead_code.h"
#include "../passes/settle_sizes.h"
#include "feeds.h"
#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

using Form = Type::Form;

void declare_parts(Module& module, Port& port, const Type& type, Size length, const std::string& prefix) {
  const auto input = [&](DType dtype, const Size& size) {
    return module.append({.op = Op::input, .type = {dtype, {size}}});
  };
  if (type.form() == Form::regular) {
    length = length * type.size();
  } else if (type.form() == Form::var) {
    const Size items = Size::symbol(fmt::format("{}items{}", prefix, port.parts.size()));
    port.parts.push_back(
        module.append({.op = Op::offsets,
                       .operands = {input(DType::int64, length + 1)},
                       .type = {.target = items},
                       .origin = std::make_shared<const Origin>(Origin{"", 0, "argument " + port.name})}));
    length = items;
  } else if (type.form() != Form::record) {
    const DType own = type.form() == Form::option ? DType::bool_ : DType::int64;
    port.parts.push_back(input(type.form() == Form::number ? type.dtype() : own, length));
  }
  for (const Type& content : type.contents()) declare_parts(module, port, content, length, prefix);
}

/// Copies a module's nodes into another, with given nodes in place of its inputs.
class Splice {
 public:
  Splice(Module& into, const Module& source, std::string prefix)
      : into_(into), source_(source), prefix_(std::move(prefix)), mapped_(source.size()) {}

  /// Fields match by name, as the binder has checked that they do.
  void connect(const Port& port, const Port& given) {
    if (port.type.kind() != Kind::awkward) mapped_[port.parts[0]] = given.parts[0];
    else connect(port.type, port.parts, given.type, given.parts);
  }

  void copy_input(const Port& port) {
    for (const NodeId part : port.parts) {
      if (source_.storage(part) != part) copy(source_.storage(part));
      copy(part);
    }
  }

  /// A `shape` stands for that of each node with an axis.
  void copy_rest(const Shape* shape = nullptr) {
    for (NodeId id = 0; id < source_.size(); ++id) {
      if (source_[id].op != Op::input && source_[id].op != Op::offsets) copy(id, shape);
    }
  }

  [[nodiscard]] NodeId operator[](NodeId id) const { return mapped_[id]; }

  [[nodiscard]] Port operator[](Port port) const {
    port.type = port.type.map_sizes([&](const Size& size) { return size.substitute(sizes_); });
    for (NodeId& part : port.parts) part = mapped_[part];
    return port;
  }

 private:
  void connect(const Type& type, std::span<const NodeId> parts, const Type& given, std::span<const NodeId> nodes) {
    if (const std::string* name = type.size().as_symbol(); name != nullptr && type.size() != given.size())
      sizes_[*name] = given.size();
    if (type.form() != Form::regular && type.form() != Form::record) {
      if (type.form() == Form::var) sizes_[*source_.type(parts[0]).target.as_symbol()] = into_.type(nodes[0]).target;
      mapped_[parts[0]] = nodes[0];
      parts = parts.subspan(1);
      nodes = nodes.subspan(1);
    }
    for (std::size_t i = 0; i < type.contents().size(); ++i) {
      std::size_t j = 0;
      std::size_t start = 0;
      while (type.form() == Form::record && given.field(j) != type.field(i))
        start += count_parts(given.contents()[j++]);
      connect(type.contents()[i], parts, given.contents()[j], nodes.subspan(start));
      parts = parts.subspan(count_parts(type.contents()[i]));
    }
  }

  void copy(NodeId id, const Shape* shape = nullptr) {
    Node node = source_[id];
    if (const std::string* made = node.type.target.as_symbol(); has(node.op, property::makes_size))
      sizes_[*made] = Size::symbol(prefix_ + *made);
    for (NodeId& operand : node.operands) operand = mapped_[operand];
    for (Size& size : node.type.shape) size = size.substitute(sizes_);
    for (Size& size : node.sizes) size = size.substitute(sizes_);
    node.type.target = node.type.target.substitute(sizes_);
    if (shape != nullptr && !node.type.shape.empty()) node.type.shape = *shape;
    mapped_[id] = into_.append(std::move(node));
  }

  Module& into_;
  const Module& source_;
  std::string prefix_;
  std::vector<NodeId> mapped_;
  SizeSubstitution sizes_;
};

// Declares what is stored, and gives what the wrappers make of it.
Port unwrap(Module& into, const Port& port, const LazyArray& lazy) {
  const Type stored = LazyAccess::stored_type(lazy);
  const Shape shape = port.type.shape();
  const bool is_dense = stored.kind() != Kind::awkward;
  const std::string prefix = fmt::format("lazy{}_", into.inputs.size());
  const Type type = is_dense ? Type::dense(shape, stored.dtype()) : with_length(stored, shape[0]);
  Port current = into.inputs.emplace_back(declare_port(into, port.name, type.on(stored.device()), prefix));
  int number = 0;
  for (const Graph& wrapper : LazyAccess::wrappers(lazy)) {
    Splice splice(into, wrapper.module(), fmt::format("{}{}_", prefix, number++));
    splice.connect(wrapper.module().inputs[0], current);
    splice.copy_rest(is_dense ? &shape : nullptr);
    current = splice[wrapper.module().outputs[0]];
  }
  return current;
}

}  // namespace

Window whole_window(const Shape& shape) {
  Window window;
  for (const Size& size : shape) window.push_back({0, size});
  return window;
}

Port declare_port(Module& module, std::string name, const Type& type, const std::string& prefix) {
  Port port{std::move(name), type, {}};
  if (type.kind() == Kind::awkward) declare_parts(module, port, type.content(), type.size(), prefix);
  else port.parts = {module.append({.op = Op::input, .type = {type.dtype(), type.shape()}})};
  return port;
}

bool is_known_at_call(const Module& module, const Size& size) {
  return std::ranges::none_of(size.symbols(), [&](const std::string& name) {
    const auto counts_items = [&](NodeId part) { return module.type(part).target == Size::symbol(name); };
    return module.maker(name) || std::ranges::any_of(module.inputs, [&](const Port& port) {
             return std::ranges::any_of(port.parts, counts_items);
           });
  });
}

FedModule with_wrappers(const Module& module, std::span<const Argument> arguments) {
  Module result;
  Splice splice(result, module, "");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Port& port = module.inputs[i];
    if (const auto* lazy = std::get_if<LazyArray>(&arguments[i])) {
      splice.connect(port, unwrap(result, port, *lazy));
    } else {
      splice.copy_input(port);
      result.inputs.push_back(splice[port]);
    }
  }
  splice.copy_rest();
  for (const Port& port : module.outputs) result.outputs.push_back(splice[port]);
  result.guards = module.guards;
  for (Guard& guard : result.guards) guard.value = splice[guard.value];

  // Each step is simplified later. Here that would fuse gathers across the places where results can be joined.
  FedModule fed{without_dead_code(merge_common_subexpressions(settle_sizes(result, {}))), {}};
  for (const Port& port : fed.module.inputs) {
    Window window = whole_window(port.type.shape());
    if (port.type.kind() == Kind::awkward) window.resize(1);
    fed.feeds.push_back({fed.feeds.size(), std::holds_alternative<LazyArray>(arguments[fed.feeds.size()]), window});
  }
  return fed;
}

}  // namespace tracefuse::detail
