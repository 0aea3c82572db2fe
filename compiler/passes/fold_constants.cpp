#include "fold_constants.h"

#include "indices.h"
#include "rewriter.h"
#include "tracefuse/ir/evaluate.h"

namespace tracefuse::detail {
namespace {

std::optional<Scalar> constant_value(const Module& module, const Node& node) {
  if (node.op == Op::size && node.sizes[0].constant()) return Scalar(node.sizes[0].constant_term());
  if (node.op == Op::gather || has(node.op, property::view)) {
    const Scalar* value = module[node.operands[0]].fill();
    if (value == nullptr || loses_doubtful_size(module.type(node.operands[0]).shape, node.type.shape))
      return std::nullopt;
    if (node.op == Op::gather && module.type(node.operands[1]).may_be_none() && value->bits() != 0) return std::nullopt;
    const bool checks =
        node.op == Op::gather ? carries_check(module, node.operands[1]) : !obligations(module, node).empty();
    return checks ? std::nullopt : std::optional(*value);
  }
  if (!has(node.op, property::elementwise) || node.op == Op::complex) return std::nullopt;
  std::vector<Scalar> operands;
  for (const NodeId operand : node.operands) {
    const Scalar* value = module[operand].fill();
    if (value == nullptr) return std::nullopt;
    operands.push_back(*value);
  }
  if (node.op == Op::check && !operands[1].as<bool>()) return std::nullopt;
  return evaluate(node.op, node.type.dtype, operands);
}

std::optional<NodeId> fold(Rewriter& rewriter, const Node& node) {
  const auto value = constant_value(rewriter.module(), node);
  if (!value) return std::nullopt;
  return rewriter.add({.op = Op::constant, .type = node.type, .values = {*value}});
}

}  // namespace

Module fold_constants(const Module& module) { return Rewriter::rewrite(module, {.rule = fold}); }

}  // namespace tracefuse::detail
