#include "merging.h"

#include <fmt/core.h>

#include <bit>
#include <limits>

#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

using Nodes = std::vector<NodeId>;

class MergeBuilder {
 public:
  Nodes declare(const Module& source, const Join& join, std::size_t number) {
    Nodes nodes;
    for (const NodeId partial : join.partials) {
      Shape shape = source.type(partial).shape;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].constant()) shape[axis] = Size::symbol(fmt::format("n{}_{}", number, axis));
      }
      const Type type = Type::dense(shape, source.type(partial).dtype);
      const std::string name = fmt::format("partial{}", module.inputs.size());
      nodes.push_back(module.inputs.emplace_back(declare_port(module, name, type, "")).parts[0]);
    }
    return nodes;
  }

  void merge(const Join& join, const Nodes& a, const Nodes& b) {
    for (const NodeId id : merged(join, a, b)) {
      const Type type = Type::dense(module.type(id).shape, module.type(id).dtype);
      module.outputs.push_back({fmt::format("merged{}", module.outputs.size()), type, {id}});
    }
  }

  Module module;

 private:
  NodeId add(Op op, Nodes operands) { return module.append({.op = op, .operands = std::move(operands)}); }

  NodeId constant_like(NodeId other, auto value) {
    const ValueType type = module.type(other);
    return module.append({.op = Op::constant, .type = type, .values = {Scalar(value).cast(type.dtype)}});
  }

  Nodes merged(const Join& join, const Nodes& a, const Nodes& b) {
    if (join.kind == Join::Kind::float_product) return product(a, b);
    if (join.kind == Join::Kind::best_position) return best(join.reducer, a, b);
    return {add(combiner(join.reducer), {a[0], b[0]})};
  }

  NodeId is_normal(NodeId number) {
    const bool is_single = module.type(number).dtype == DType::float32;
    const double least = is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    const NodeId magnitude = add(Op::absolute, {number});
    return add(Op::bitwise_and,
               {add(Op::less_equal, {constant_like(number, least), magnitude}),
                add(Op::less, {magnitude, constant_like(number, std::numeric_limits<double>::infinity())})});
  }

  // A part that overflowed or underflowed still has its sign and its logarithm, and the whole may be in range.
  Nodes product(const Nodes& a, const Nodes& b) {
    const NodeId logarithm = add(Op::add, {a[1], b[1]});
    const NodeId magnitude =
        module.append({.op = Op::cast, .operands = {add(Op::exp2, {logarithm})}, .type = module.type(a[0])});
    const NodeId recovered =
        add(Op::multiply, {add(Op::copysign, {magnitude, a[0]}), add(Op::copysign, {constant_like(b[0], 1), b[0]})});
    const NodeId are_normal = add(Op::bitwise_and, {is_normal(a[0]), is_normal(b[0])});
    return {add(Op::where, {are_normal, add(Op::multiply, {a[0], b[0]}), recovered}), logarithm};
  }

  // NumPy's rule: the first NaN, or else the first of the best. With no items, the position is -1.
  Nodes best(Reducer reducer, const Nodes& a, const Nodes& b) {
    const ValueType positions = module.type(a[0]);
    const NodeId zero = constant_like(a[0], 0);
    const NodeId is_better = add(Op::less, reducer == Reducer::argmin ? Nodes{b[1], a[1]} : Nodes{a[1], b[1]});
    const NodeId is_first_nan = add(Op::bitwise_and, {add(Op::equal, {a[1], a[1]}), add(Op::not_equal, {b[1], b[1]})});
    const NodeId beats =
        add(Op::bitwise_or, {add(Op::bitwise_or, {is_better, is_first_nan}), add(Op::less, {a[0], zero})});
    const NodeId wins = add(Op::bitwise_and, {beats, add(Op::less_equal, {zero, b[0]})});
    const NodeId before = module.append({.op = Op::broadcast, .operands = {a[2]}, .type = positions});
    return {add(Op::where, {wins, add(Op::add, {b[0], before}), a[0]}), add(Op::where, {wins, b[1], a[1]}),
            add(Op::add, {a[2], b[2]})};
  }
};

}  // namespace

Graph merge_graph(const Module& module, const std::vector<Join>& joins) {
  MergeBuilder builder;
  std::vector<Nodes> earlier(joins.size());
  for (std::size_t i = 0; i < joins.size(); ++i) earlier[i] = builder.declare(module, joins[i], i);
  for (std::size_t i = 0; i < joins.size(); ++i)
    builder.merge(joins[i], earlier[i], builder.declare(module, joins[i], i));
  return Graph(std::move(builder.module));
}

void Merger::add(const Stream::Values& partial) {
  for (const auto& [slot, array] : partial) {
    if (merging_.concatenated.contains(slot)) pieces_[slot].push_back(array);
  }
  if (!merging_.program) return;
  stack_.emplace_back();
  for (const std::size_t slot : merging_.combined) stack_.back().push_back(partial.at(slot));
  for (int carries = std::countr_zero(static_cast<std::uint64_t>(++added_)); carries > 0; --carries) combine_last_two();
}

void Merger::combine_last_two() {
  std::vector<Array>& both = stack_.end()[-2];
  both.insert(both.end(), stack_.back().begin(), stack_.back().end());
  both = merging_.program->run(both);
  stack_.pop_back();
}

Stream::Values Merger::finish() {
  while (stack_.size() > 1) combine_last_two();
  Stream::Values values;
  for (std::size_t i = 0; i < merging_.combined.size(); ++i) values.emplace(merging_.combined[i], stack_.at(0)[i]);
  for (auto& [slot, pieces] : pieces_) {
    values.emplace(slot, pieces.size() == 1 ? pieces[0] : concatenate_arrays(pieces, merging_.concatenated.at(slot)));
    pieces.clear();
  }
  return values;
}

}  // namespace tracefuse::detail
