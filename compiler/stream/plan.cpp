// Cuts the twinned graph into steps. What is joined from chunks is known only after its pass, so `x - x.mean()` takes
// two.

#include "plan.h"

#include <algorithm>
#include <set>

namespace tracefuse::detail {
namespace {

/// The level of a pass, and its dimension.
using PassKey = std::pair<int, std::size_t>;

/// What one pass gives.
struct Products {
  std::vector<NodeId> joined;
  std::vector<std::string> counted;
  std::vector<std::size_t> outputs;
};

/// Follows the outputs back through whole values, and through the chunks that some of those are joined from.
class Needs {
 public:
  explicit Needs(const Twins& twins) : twins_(twins) {
    // As if every join were known, so that each search ends at those of the passes before.
    for (const auto& [id, join] : twins.joins) joinable_.nodes[id] = 0;
    for (const auto& [name, count] : twins.counts) joinable_.sizes[name] = 0;
    std::vector<Port> ports;
    for (std::size_t output = 0; output < twins.module.outputs.size(); ++output) {
      const auto chunk = twins.outputs.find(output);
      ports.push_back(chunk == twins.outputs.end() ? twins.module.outputs[output] : chunk->second.first);
      if (chunk != twins.outputs.end()) passes[key_of(ports.back().parts)].outputs.push_back(output);
      else note_output(ports.back());
    }
    while (!ports.empty()) ports = follow(ports);
  }

  std::map<PassKey, Products> passes;
  std::set<NodeId> nodes;
  std::set<std::string> obstacles;

 private:
  [[nodiscard]] PassKey key_of(const std::vector<NodeId>& chunks) const {
    int level = 0;
    for (const NodeId id : chunks) level = std::max(level, twins_.facts[id].level);
    return {level, *twins_.facts[chunks[0]].dimension};
  }

  void note_output(const Port& port) {
    if (std::ranges::any_of(port.parts, [&](NodeId part) { return twins_.has_streamed_twin(part); }))
      obstacles.insert(port.target ? "writing " + port.name + " needs all rows at once"
                                   : "the parts of a result do not come in the same chunks");
  }

  void note_operands(NodeId id) {
    const Node& node = twins_.module[id];
    const bool needs_rows =
        std::ranges::any_of(node.operands, [&](NodeId each) { return twins_.has_streamed_twin(each); });
    if (!needs_rows || twins_.has_streamed_twin(id)) return;
    const std::string problem = "needs all rows at once";
    obstacles.insert(node.origin ? node.origin->describe(problem) : node.name() + " " + problem);
  }

  // Gives the partial results that these ports newly need.
  std::vector<Port> follow(const std::vector<Port>& ports) {
    std::vector<Port> partials;
    const auto need_sizes = [&](const std::vector<std::string>& names) {
      for (const std::string& name : names) {
        if (!twins_.counts.contains(name) || !sizes_.insert(name).second) continue;
        partials.push_back(port_of(twins_.module, twins_.counts.at(name)));
        passes[key_of(partials.back().parts)].counted.push_back(name);
      }
    };
    for (const Port& port : ports) need_sizes(port.type.symbols());
    const std::vector<bool> is_needed = nodes_needed(twins_, ports, joinable_);
    for (NodeId id = 0; id < is_needed.size(); ++id) {
      if (!is_needed[id] || !nodes.insert(id).second) continue;
      const auto join = twins_.joins.find(id);
      if (join == twins_.joins.end()) {
        need_sizes(twins_.module[id].symbols());
        note_operands(id);
        continue;
      }
      need_sizes(port_of(twins_.module, id).type.symbols());
      passes[key_of(join->second.partials)].joined.push_back(id);
      for (const NodeId partial : join->second.partials) partials.push_back(port_of(twins_.module, partial));
    }
    return partials;
  }

  const Twins& twins_;
  Known joinable_;
  std::set<std::string> sizes_;
};

class Planner {
 public:
  Planner(Plan& plan, const Twins& twins, const CompileOptions& options, const Tuning& tuning)
      : plan_(plan),
        twins_(twins),
        module_(twins.module),
        options_(options),
        tuning_(tuning),
        slots_(plan.axes.size()) {}

  void add_pass(std::size_t dimension, const Products& products) {
    std::vector<Port> ports;
    std::vector<std::size_t> slots;
    std::vector<Join> combined;
    Merging merging;
    const auto add_join = [&](const Join& join) {
      if (join.kind != Join::Kind::concatenate) combined.push_back(join);
      for (const NodeId partial : join.partials) {
        ports.push_back(port_of(module_, partial));
        slots.push_back(slots_++);
        if (join.kind == Join::Kind::concatenate) merging.concatenated[slots.back()] = join.axis;
        else merging.combined.push_back(slots.back());
      }
      return slots_ - join.partials.size();
    };
    Known learnt;
    for (const NodeId id : products.joined) learnt.nodes[id] = add_join(twins_.joins.at(id));
    for (const std::string& name : products.counted)
      learnt.sizes[name] = add_join({Join::Kind::combine, {twins_.counts.at(name)}});
    for (const std::size_t output : products.outputs) {
      const auto& [port, axis] = twins_.outputs.at(output);
      ports.push_back(port);
      merging.concatenated[slots.emplace_back(slots_++)] = axis;
      plan_.row_results[output] = {plan_.passes.size(), slots.back(), axis, port.type.shape()[axis]};
    }
    if (!combined.empty()) merging.program.emplace(merge_graph(module_, combined), options_, tuning_);

    std::optional<Step> prepare = prepare_for(ports);
    plan_.passes.push_back({twins_.dimensions[dimension], std::move(prepare), step(ports, slots), std::move(merging)});
    known_.nodes.merge(learnt.nodes);
    known_.sizes.merge(learnt.sizes);
  }

  void add_last() {
    std::vector<Port> ports;
    for (std::size_t output = 0; output < module_.outputs.size(); ++output) {
      if (!plan_.row_results.contains(output)) ports.push_back(module_.outputs[output]);
    }
    if (!ports.empty()) plan_.last = step(ports, {});
    plan_.sizes = known_.sizes;
  }

 private:
  Step step(const std::vector<Port>& ports, std::vector<std::size_t> slots) {
    auto [graph, inputs] = extract_step(twins_, plan_.fed->feeds, ports, known_);
    for (const StepInput& input : inputs) {
      if (input.kind != StepInput::Kind::feed || !plan_.fed->feeds[input.number].is_lazy) continue;
      std::vector<bool>& parts = plan_.loaded.try_emplace(input.number, input.parts).first->second;
      for (std::size_t part = 0; part < parts.size(); ++part) parts[part] = parts[part] || input.parts[part];
    }
    return {Program(graph, options_, tuning_), std::move(inputs), std::move(slots)};
  }

  // Views and formulas cost nothing until their items are used, and a chunk may use few of them.
  [[nodiscard]] bool is_worth_keeping(NodeId id) const {
    const Node& node = module_[id];
    const bool is_formula = node.operands.empty() || has(node.op, property::view | property::elementwise);
    return !is_formula && node.op != Op::transfer && node.type.role == ValueType::Role::numbers &&
           std::ranges::all_of(port_of(module_, id).type.symbols(), [&](const std::string& name) {
             return known_.sizes.contains(name) || is_known_at_call(module_, Size::symbol(name));
           });
  }

  std::optional<Step> prepare_for(const std::vector<Port>& chunk_ports) {
    std::vector<bool> is_reached(module_.size());
    const std::vector<bool> is_needed = nodes_needed(twins_, chunk_ports, known_);
    std::vector<Port> ports;
    std::vector<std::size_t> slots;
    for (NodeId id = module_.size(); id-- > 0;) {
      const bool is_chunk = twins_.facts[id].dimension.has_value();
      if (!(is_chunk ? is_needed[id] : is_reached[id]) || known_.nodes.contains(id)) continue;
      if (!is_chunk && is_worth_keeping(id)) {
        ports.push_back(port_of(module_, id));
        slots.push_back(slots_++);
      } else if (!has(module_[id].op, property::control)) {
        for (const NodeId operand : module_[id].operands) is_reached[operand] = true;
      }
    }
    if (ports.empty()) return std::nullopt;
    Step prepare = step(ports, slots);
    for (std::size_t i = 0; i < ports.size(); ++i) known_.nodes[ports[i].parts[0]] = slots[i];
    return prepare;
  }

  Plan& plan_;
  const Twins& twins_;
  const Module& module_;
  const CompileOptions& options_;
  const Tuning& tuning_;
  Known known_;
  std::size_t slots_;
};

}  // namespace

Plan make_plan(std::shared_ptr<const FedModule> fed, CutAxes axes, const CompileOptions& options,
               const Tuning& tuning) {
  Plan plan{std::move(fed), std::move(axes), options.backend.value_or("").starts_with("cuda")};
  std::set<std::string> obstacles;
  for (;;) {
    const Twins twins = make_twins(plan.fed->module, plan.axes);
    Needs needs(twins);
    obstacles.merge(needs.obstacles);
    // An input that is loaded whole is not read a second time.
    bool is_settled = true;
    for (const auto& [input, twin] : twins.inputs) {
      const auto is_needed = [&](NodeId part) { return needs.nodes.contains(part); };
      if (std::ranges::none_of(twins.module.inputs[input].parts, is_needed)) continue;
      plan.axes[input].reset();
      is_settled = false;
    }
    if (!is_settled) continue;

    Planner planner(plan, twins, options, tuning);
    for (const auto& [key, products] : needs.passes) planner.add_pass(key.second, products);
    planner.add_last();
    plan.obstacles.assign(obstacles.begin(), obstacles.end());
    return plan;
  }
}

}  // namespace tracefuse::detail
