#include "step.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tracefuse::detail {
namespace {

// The nodes that count sizes from data: makers, and the offsets of inputs.
std::map<std::string, NodeId> counters_of(const Module& module) {
  std::map<std::string, NodeId> counters;
  for (NodeId id = 0; id < module.size(); ++id) {
    if (module[id].op == Op::offsets || has(module[id].op, property::makes_size))
      counters[*module.type(id).target.as_symbol()] = id;
  }
  return counters;
}

class Extractor {
 public:
  Extractor(const Twins& twins, const std::vector<Feed>& feeds, const std::vector<Port>& outputs, const Known& known)
      : twins_(twins),
        source_(twins.module),
        feeds_(feeds),
        known_(known),
        is_needed_(nodes_needed(twins, outputs, known)),
        mapped_(source_.size()) {
    for (const auto& [name, counter] : counters_of(source_)) {
      if (is_needed_[counter]) counted_.insert(name);
    }
  }

  std::pair<Graph, std::vector<StepInput>> run(std::vector<Port> outputs) {
    for (std::size_t input = 0; input < source_.inputs.size(); ++input) add_port(input, outputs);
    for (NodeId id = 0; id < source_.size(); ++id) {
      if (!is_needed_[id] || source_[id].op == Op::input || source_[id].op == Op::offsets) continue;
      if (known_.nodes.contains(id)) add_known(id);
      else copy(id);
    }
    for (Port& port : outputs) add_output(std::move(port));
    for (const std::string& name : symbols_) {
      if (counted_.contains(name)) continue;
      add_input(name, Type::dense({Size::symbol(name), 0}, DType::bool_), {StepInput::Kind::size, 0, name});
    }
    locate_outputs(result_);
    std::vector<std::vector<bool>> parts = needed_parts(result_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].parts = std::move(parts[i]);
    return {Graph(std::move(result_)), std::move(inputs_)};
  }

 private:
  void note(const std::vector<std::string>& names) { symbols_.insert(names.begin(), names.end()); }

  void copy(NodeId id) {
    Node node = source_[id];
    note(node.symbols());
    for (NodeId& operand : node.operands) operand = mapped_[operand];
    mapped_[id] = result_.append(std::move(node));
  }

  NodeId add_input(const std::string& name, const Type& type, StepInput input) {
    inputs_.push_back(std::move(input));
    return result_.inputs.emplace_back(declare_port(result_, name, type, "")).parts[0];
  }

  void add_port(std::size_t input, const std::vector<Port>& outputs) {
    Port port = source_.inputs[input];
    const bool is_written =
        input < feeds_.size() && std::ranges::count(outputs, feeds_[input].argument, &Port::target) > 0;
    if (!is_written && std::ranges::none_of(port.parts, [&](NodeId part) -> bool { return is_needed_[part]; })) return;
    for (NodeId& part : port.parts) {
      if (source_.storage(part) != part) {
        copy(source_.storage(part));
        counted_.insert(*source_.type(part).target.as_symbol());
      }
      copy(part);
      part = mapped_[part];
    }
    note(port.type.symbols());
    if (is_written) written_[feeds_[input].argument] = result_.inputs.size();
    result_.inputs.push_back(std::move(port));
    const auto whole = std::ranges::find_if(twins_.inputs, [&](const auto& pair) { return pair.second == input; });
    inputs_.push_back(input < feeds_.size() ? StepInput{StepInput::Kind::feed, input}
                                            : StepInput{StepInput::Kind::chunk, whole->first});
  }

  // A size that this step counts again cannot be an input's, so the value comes in under another.
  void add_known(NodeId id) {
    const ValueType& type = source_.type(id);
    const std::size_t slot = known_.nodes.at(id);
    Shape shape = type.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::vector<std::string> names = shape[axis].symbols();
      note(names);
      if (std::ranges::any_of(names, [&](const std::string& name) { return counted_.contains(name); }))
        shape[axis] = Size::symbol(fmt::format("value{}_size{}", slot, axis));
    }
    mapped_[id] =
        add_input(fmt::format("value{}", slot), Type::dense(shape, type.dtype), {StepInput::Kind::value, slot});
    if (shape != type.shape) mapped_[id] = result_.append({.op = Op::conform, .operands = {mapped_[id]}, .type = type});
  }

  void add_output(Port port) {
    note(port.type.symbols());
    for (NodeId& part : port.parts) {
      // An input may be returned as itself, but no two results share memory.
      const bool repeats = known_.nodes.contains(part) && !returned_.insert(part).second;
      part = repeats ? result_.append({.op = Op::copy, .operands = {mapped_[part]}}) : mapped_[part];
    }
    if (port.target) port.target = written_.at(*port.target);
    result_.outputs.push_back(std::move(port));
  }

  const Twins& twins_;
  const Module& source_;
  const std::vector<Feed>& feeds_;
  const Known& known_;
  std::vector<bool> is_needed_;
  std::vector<NodeId> mapped_;
  std::set<std::string> symbols_;
  /// The symbols that nodes of this step define.
  std::set<std::string> counted_;
  std::set<NodeId> returned_;
  /// By the position of an argument, that of its input.
  std::map<std::size_t, std::size_t> written_;
  Module result_;
  std::vector<StepInput> inputs_;
};

}  // namespace

Port port_of(const Module& module, NodeId id) {
  return {fmt::format("node{}", id), Type::dense(module.type(id).shape, module.type(id).dtype), {id}};
}

std::vector<bool> nodes_needed(const Twins& twins, const std::vector<Port>& outputs, const Known& known) {
  const Module& module = twins.module;
  const std::map<std::string, NodeId> counters = counters_of(module);
  std::vector<bool> is_needed(module.size());
  const auto need_sizes = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (counters.contains(name) && !known.sizes.contains(name)) is_needed[counters.at(name)] = true;
    }
  };
  for (const Port& port : outputs) {
    need_sizes(port.type.symbols());
    for (const NodeId part : port.parts) is_needed[part] = true;
  }
  for (NodeId id = module.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    const bool is_known = known.nodes.contains(id);
    need_sizes(is_known ? port_of(module, id).type.symbols() : module[id].symbols());
    for (const NodeId operand : module[id].operands) is_needed[operand] = is_needed[operand] || !is_known;
  }
  return is_needed;
}

std::pair<Graph, std::vector<StepInput>> extract_step(const Twins& twins, const std::vector<Feed>& feeds,
                                                      std::vector<Port> outputs, const Known& known) {
  Extractor extractor(twins, feeds, outputs, known);
  return extractor.run(std::move(outputs));
}

}  // namespace tracefuse::detail
