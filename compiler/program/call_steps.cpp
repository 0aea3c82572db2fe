#include "call_steps.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracefuse/program.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/calls.h"
#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {
namespace {

// Each size becomes a symbol, since the arguments of a program must give its sizes.
Graph graph_of_op(Op op, const Module& source, const Node& call, Device device) {
  Module module;
  Node node{.op = op, .origin = call.origin};
  std::vector<Size> sizes;
  for (const NodeId operand : call.operands) {
    ValueType type = source.type(operand);
    for (Size& size : type.shape) {
      if (size.constant()) continue;
      if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
      size = Size::symbol(fmt::format("n{}", std::ranges::find(sizes, size) - sizes.begin()));
    }
    const NodeId input = node.operands.emplace_back(module.append({.op = Op::input, .type = type}));
    module.inputs.push_back({fmt::format("arg{}", input), Type::dense(type.shape, type.dtype).on(device), {input}});
  }
  const NodeId result = module.append(std::move(node));
  module.outputs.push_back(
      {"out0", Type::dense(module.type(result).shape, module.type(result).dtype).on(device), {result}});
  return Graph(std::move(module));
}

Implementation compiled(const Program& program) {
  return {[program](OpCall& call) -> Refusal {
    const std::vector<Array> arguments(call.operands.begin(), call.operands.end());
    try {
      call.results = program.run(arguments).at(0).parts();
      return std::nullopt;
    } catch (const UnsupportedError& error) {
      return WillNotHandle{error.what()};
    }
  }};
}

}  // namespace

std::unique_ptr<Executable> make_call_step(const PlacedRegion& placed) {
  const Region& region = placed.region;
  const NodeId id = placed.site.call.value();
  const Node& node = (*region.module)[id];
  const std::vector<Candidate>& candidates = placed.choices.at(id).candidates;

  std::map<const Nplike*, Implementation> programs;
  for (const Candidate& candidate : candidates) {
    const std::optional<Op> op = parse_op(node.callee->name);
    if (!op || candidate.outcome || as_compiler(candidate.nplike) == nullptr) continue;
    const CompileOptions options{Site{candidate.nplike, region.device}.str(), region.fast_math};
    programs[candidate.nplike] =
        compiled(Program(graph_of_op(*op, *region.module, node, region.device), options, region.tuning));
  }
  return make_call(region, candidates, placed.choices.at(id).is_callers,
                   [programs, op = node.callee->name](const Candidate& candidate, const auto& use) {
                     const auto own = programs.find(candidate.nplike);
                     return own != programs.end() ? use(own->second)
                                                  : with_implementation(registry(), candidate, op, use);
                   });
}

}  // namespace tracefuse::detail
