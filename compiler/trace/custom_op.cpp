#include "tracefuse/custom_op.h"

#include <fmt/core.h>

#include "../passes/rewriter.h"
#include "tracefuse/registry.h"
#include "value.h"

namespace tracefuse {
namespace detail {

std::vector<TypeTracer> record_call(const std::string& op, const std::vector<Operand>& operands, std::string parameters,
                                    const std::vector<Type>& results, std::vector<std::int64_t> ignored) {
  const Call call(offered_name(op), operands);
  Recorder& recorder = call.recorder();
  if (results.empty()) call.fail(ErrorKind::type, "the type rule gives no result");
  std::vector<ValueType> types;
  for (const Type& type : results) {
    if (type.kind() == Kind::awkward)
      call.fail(ErrorKind::unsupported,
                fmt::format("the type rule gives {}, and a custom op gives NumPy arrays", type.str()));
    for (const std::string& name : type.symbols()) {
      if (!recorder.symbols.contains(name))
        call.fail(ErrorKind::type,
                  fmt::format("the type rule gives the size {}, which no array of this trace has", name));
    }
    types.push_back({type.dtype(), type.shape()});
  }

  std::vector<NodeId> nodes;
  nodes.reserve(operands.size() + 1);
  for (const Operand& operand : operands) nodes.push_back(call.read_dense(operand));
  // As a check may, it may be moved out of its loop or its arm.
  const std::optional<NodeId> is_reached = recorder.region.is_reached;
  if (is_reached) nodes.push_back(*is_reached);
  const NodeId whole = recorder.add(
      Node::call({op, std::move(parameters), {}, is_reached.has_value(), std::move(ignored)}, nodes, types));

  std::vector<TypeTracer> tracers;
  for (std::int64_t number = 0; number < std::ssize(types); ++number) {
    const NodeId result = recorder.add({.op = Op::result, .operands = {whole}, .integers = {number}});
    // Nothing says how the op lays out what it returns eagerly.
    Access::view(tracers.emplace_back(call.result(Value::dense(result)))).base->is_row_major =
        types[number].shape.size() < 2;
  }
  return tracers;
}

Graph with_callees(const Graph& graph, const std::map<std::string, std::string>& names) {
  const auto rule = [&](Rewriter& rewriter, Node node) -> std::optional<NodeId> {
    const auto& original = graph.module()[rewriter.source()].callee;
    if (!original || node.callee != original || !names.contains(original->name)) return std::nullopt;
    auto renamed = std::make_shared<Callee>(*original);
    renamed->name = names.at(original->name);
    node.callee = std::move(renamed);
    return rewriter.add(std::move(node));
  };
  return Graph(Rewriter::rewrite(graph.module(), {.rule = rule}));
}

}  // namespace detail

CustomOp::CustomOp(const std::string& name, TypeRule type_rule, const Implementation& body)
    : type_rule_(std::move(type_rule)) {
  if (!type_rule_) throw ValueError(fmt::format("the op {} needs a type rule", name));
  name_ = detail::registry().define(name, body);
}

void CustomOp::implement(std::string_view backend, Implementation implementation) const {
  detail::registry().implement(name_, backend, std::move(implementation));
}

std::vector<TypeTracer> CustomOp::record(const std::vector<Operand>& operands, std::string parameters) const {
  const detail::Call call(detail::offered_name(name_), operands);
  std::vector<Type> types;
  types.reserve(operands.size());
  for (const Operand& operand : operands) types.push_back(call.array(operand).type());
  const std::vector<Type> results = type_rule_(types, parameters);
  return detail::record_call(name_, operands, std::move(parameters), results);
}

TypeTracer CustomOp::operator()(const std::vector<Operand>& operands, std::string parameters) const {
  std::vector<TypeTracer> results = record(operands, std::move(parameters));
  if (results.size() != 1)
    throw TypeError(fmt::format("{} has {} results; call `record` to get them all", name_, results.size()));
  return std::move(results[0]);
}

}  // namespace tracefuse
