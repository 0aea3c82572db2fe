#include "simplify.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "indices.h"
#include "rewriter.h"

namespace tracefuse::detail {
namespace {

using Replacement = std::optional<NodeId>;

constexpr int most_steps_after_filter = 5;
constexpr int most_waiting_steps = 3;
// Up to this depth a sum is unrolled. Beside so few rows or columns, packing for a library costs more than it gains.
constexpr std::int64_t smallest_library_side = 16;

class Simplifier {
 public:
  Simplifier(Rewriter& rewriter, const Node& node, bool fast_math)
      : rewriter_(rewriter), node_(node), fast_math_(fast_math) {}

  Replacement run() {
    if (node_.op == Op::complex) return std::nullopt;
    if (node_.op == Op::matmul) return product_as_sum();
    if (has(node_.op, property::elementwise)) {
      const Replacement simpler = arithmetic();
      return simpler ? simpler : before_gather();
    }
    if (has(node_.op, property::view)) return view();
    return node_.op == Op::gather ? gather() : lists();
  }

 private:
  [[nodiscard]] NodeId id(std::size_t position) const { return node_.operands[position]; }
  [[nodiscard]] const Node& operand(std::size_t position) const { return rewriter_.module()[id(position)]; }

  [[nodiscard]] bool is(std::size_t position, const Scalar& value) const {
    const Scalar* own = operand(position).fill();
    return own != nullptr && *own == value.cast(own->dtype());
  }

  [[nodiscard]] NodeId before_transfers(NodeId value) const {
    while (rewriter_.module()[value].op == Op::transfer) value = rewriter_.module()[value].operands[0];
    return value;
  }

  NodeId shaped(Op op, NodeId value, Shape shape) {
    return rewriter_.add({.op = op, .operands = {value}, .type = {.shape = std::move(shape)}});
  }
  NodeId fill(const Scalar& value, Shape shape) {
    return rewriter_.add({.op = Op::constant, .type = {value.dtype(), std::move(shape)}, .values = {value}});
  }

  // The other operand, if one is `neutral`.
  [[nodiscard]] Replacement beside(const Scalar& neutral) const {
    if (is(1, neutral)) return id(0);
    return has(node_.op, property::commutative) && is(0, neutral) ? Replacement(id(1)) : std::nullopt;
  }

  Replacement arithmetic() {
    switch (node_.op) {
      case Op::copy: return id(0);
      case Op::cast: return operand(0).type.dtype == node_.type.dtype ? Replacement(id(0)) : std::nullopt;
      case Op::check: return is(1, Scalar(true)) ? Replacement(id(0)) : std::nullopt;
      case Op::where:
        if (id(1) == id(2) || is(0, Scalar(true))) return id(1);
        return is(0, Scalar(false)) ? Replacement(id(2)) : std::nullopt;
      // Not 0.0, which would turn -0.0 into 0.0.
      case Op::add: return beside(Scalar(-0.0));
      case Op::subtract:
      case Op::bitwise_xor: return beside(Scalar(0));
      case Op::multiply: return beside(Scalar(1));
      case Op::divide: return is(1, Scalar(1)) ? id(0) : by_reciprocal();
      case Op::bitwise_or: return id(0) == id(1) ? id(0) : beside(Scalar(0));
      case Op::bitwise_and: return id(0) == id(1) ? id(0) : beside(Scalar(-1));
      case Op::less: return bounds_test();
      case Op::negative:
      case Op::invert: return operand(0).op == node_.op ? Replacement(operand(0).operands[0]) : std::nullopt;
      default: return std::nullopt;
    }
  }

  /// The result of `argsort`: for each item, the position in its list of the item that `order` names.
  struct SortedPositions {
    NodeId axis;
    NodeId rows;
    NodeId order;
  };

  [[nodiscard]] std::optional<SortedPositions> as_sorted_positions(NodeId value) const {
    const Module& module = rewriter_.module();
    if (module[value].op != Op::gather) return std::nullopt;
    const Node& local = module[module[value].operands[0]];
    if (local.op != Op::local_index) return std::nullopt;
    const SortedPositions found{local.operands[0], local.operands[1], module[value].operands[1]};
    const bool has_own_rows = module[found.rows].op == Op::parents && module[found.rows].operands[0] == found.axis;
    return has_own_rows && reorders_lists(module, found.order, found.axis) ? std::optional(found) : std::nullopt;
  }

  // Indexing tests whether a position is negative, and as unsigned whether it is below its list's length.
  Replacement bounds_test() {
    const Module& module = rewriter_.module();
    const auto before_cast = [&](NodeId value) {
      const bool is_unsigned = module[value].op == Op::cast && module.type(value).dtype == DType::uint64;
      return is_unsigned ? module[value].operands[0] : value;
    };
    const auto sorted = as_sorted_positions(before_cast(id(0)));
    if (!sorted) return std::nullopt;
    if (is(1, Scalar(0))) return fill(Scalar(false), node_.type.shape);
    const Node& bound = module[before_cast(id(1))];
    if (bound.op != Op::gather || bound.operands[1] != sorted->rows) return std::nullopt;
    const Node& lengths = module[bound.operands[0]];
    if (lengths.op != Op::counts || lengths.operands[0] != sorted->axis) return std::nullopt;
    return fill(Scalar(true), node_.type.shape);
  }

  /// The index by which a value is gathered, before at most `steps` cheap steps that involve no other array.
  [[nodiscard]] std::optional<NodeId> gathered_by(NodeId id, int steps) const {
    const Node& value = rewriter_.module()[id];
    if (value.op == Op::gather) return value.operands[1];
    if (steps == 0 || !has(value.op, property::elementwise) || value.op == Op::check) return std::nullopt;
    const std::set<NodeId> arrays = array_operands(value);
    return arrays.size() == 1 ? gathered_by(*arrays.begin(), steps - 1) : std::nullopt;
  }

  [[nodiscard]] std::set<NodeId> array_operands(const Node& node) const {
    std::set<NodeId> arrays(node.operands.begin(), node.operands.end());
    std::erase_if(arrays,
                  [&](NodeId each) { return is_same_everywhere(rewriter_.module(), rewriter_.module()[each]); });
    return arrays;
  }

  NodeId ungathered(Node node, const Shape& shape) {
    if (const Scalar* constant = node.fill()) return fill(*constant, shape);
    if (node.op == Op::gather) return node.operands[0];
    if (node.op == Op::broadcast) return shaped(Op::broadcast, node.operands[0], shape);
    for (NodeId& each : node.operands) each = ungathered(rewriter_[each], shape);
    return rewriter_.add(std::move(node));
  }

  // The momentum of each member of each pair is computed once for each particle. A cheap step on one column waits for a
  // costly one to follow, since the column that it made would be one more to gather.
  Replacement before_gather() {
    if (node_.op == Op::check || operand(0).type.shape.size() != 1) return std::nullopt;
    const std::set<NodeId> arrays = array_operands(node_);
    const auto index = arrays.empty() ? std::nullopt : gathered_by(*arrays.begin(), most_waiting_steps);
    const auto shares_index = [&](NodeId each) { return gathered_by(each, most_waiting_steps) == index; };
    if (!index || !multiplies_items(*index) || !std::ranges::all_of(arrays, shares_index)) return std::nullopt;
    const bool may_wait = arrays.size() == 1 && info(node_.op).cost <= 2;
    if (may_wait && gathered_by(*arrays.begin(), most_waiting_steps - 1)) return std::nullopt;
    const NodeId early = ungathered(node_, {rewriter_.module().type(*index).target});
    return rewriter_.add({.op = Op::gather, .operands = {early, *index}});
  }

  [[nodiscard]] bool multiplies_items(NodeId index) const {
    return has(rewriter_.module()[index].op, property::per_item) && repeats_items(rewriter_.module(), index);
  }

  Replacement by_reciprocal() {
    const Node divisor = operand(1);
    const DType dtype = divisor.type.dtype;
    if (!is_float(dtype)) return std::nullopt;
    if (const Scalar* value = divisor.fill()) {
      const Scalar reciprocal = Scalar(1 / value->as<double>()).cast(dtype);
      int exponent = 0;
      const bool is_power_of_two = std::abs(std::frexp(value->as<double>(), &exponent)) == 0.5;
      if (!std::isnormal(reciprocal.as<float>()) || !(is_power_of_two || fast_math_)) return std::nullopt;
      return rewriter_.add({.op = Op::multiply, .operands = {id(0), fill(reciprocal, divisor.type.shape)}});
    }
    if (!fast_math_ || divisor.op != Op::broadcast || operand(0).fill() != nullptr) return std::nullopt;
    const NodeId one = fill(Scalar(1).cast(dtype), rewriter_.module().type(divisor.operands[0]).shape);
    const NodeId reciprocal = rewriter_.add({.op = Op::divide, .operands = {one, divisor.operands[0]}});
    return rewriter_.add(
        {.op = Op::multiply, .operands = {id(0), shaped(Op::broadcast, reciprocal, divisor.type.shape)}});
  }

  // As sums of products, which fuse with what is around them.
  Replacement product_as_sum() {
    const Shape left = operand(0).type.shape;
    const Shape right = operand(1).type.shape;
    const auto is_small = [](const Size& size) {
      return size.constant() && size.constant_term() <= smallest_library_side;
    };
    const Size& rows = left.end()[-2];
    const bool has_vector = rows == 1 || right.back() == 1;
    const bool is_thin = is_small(left.back()) && (is_small(rows) || is_small(right.back()));
    // The libraries multiply only floats.
    if (!has_vector && !is_thin && is_float(node_.type.dtype)) return std::nullopt;
    Shape all = left;
    all.push_back(right.back());
    const auto spread = [&](NodeId matrix, int missing_from_end) {
      Shape own = all;
      own.end()[-missing_from_end] = 1;
      return shaped(Op::broadcast, shaped(Op::reshape, matrix, own), all);
    };
    const NodeId products = rewriter_.add({.op = Op::multiply, .operands = {spread(id(0), 1), spread(id(1), 3)}});
    return rewriter_.add({.op = Op::reduce, .operands = {products}, .integers = {std::ssize(all) - 2}});
  }

  Replacement view() {
    const Node source = operand(0);
    if (node_.op == Op::transpose) {
      if (std::ranges::is_sorted(node_.integers)) return id(0);
      if (source.op != Op::transpose) return std::nullopt;
      std::vector<std::int64_t> axes = node_.integers;
      for (std::int64_t& axis : axes) axis = source.integers[axis];
      return rewriter_.add({.op = Op::transpose, .operands = source.operands, .integers = axes});
    }
    if (node_.op == Op::restride) return std::nullopt;
    if (source.type.shape == node_.type.shape && obligations(rewriter_.module(), node_).empty()) return id(0);
    const bool composes = (node_.op == Op::reshape || node_.op == Op::broadcast) && source.op == node_.op;
    if (!composes || !obligations(rewriter_.module(), source).empty()) return std::nullopt;
    if (loses_doubtful_size(source.type.shape, node_.type.shape)) return std::nullopt;
    return shaped(node_.op, source.operands[0], node_.type.shape);
  }

  Replacement gather() {
    const Node source = operand(0);
    const Node index = operand(1);
    if (index.op == Op::positions) return id(0);
    if (source.op == Op::positions) return id(1);
    // Columns that are picked from twice then share one composed index, unless the second time takes far more items.
    if (source.op == Op::gather && !source.type.is_index() && !multiplies_items(id(1))) {
      const NodeId composed = rewriter_.add({.op = Op::gather, .operands = {source.operands[1], id(1)}});
      return rewriter_.add({.op = Op::gather, .operands = {source.operands[0], composed}});
    }
    if (source.type.shape.size() != 1 || index.type.may_be_none()) return std::nullopt;
    if (source.op == Op::broadcast && is_same_everywhere(rewriter_.module(), source) &&
        !carries_check(rewriter_.module(), id(1))) {
      return shaped(Op::broadcast, source.operands[0], index.type.shape);
    }
    if (source.type.is_index() || index.op != Op::parents || rewriter_[index.operands[0]].op != Op::regular)
      return std::nullopt;
    const Size rows = source.type.rows();
    const Shape table{rows, rewriter_[index.operands[0]].sizes[0]};
    return shaped(Op::reshape, shaped(Op::broadcast, shaped(Op::reshape, id(0), {rows, 1}), table), index.type.shape);
  }

  // The value for all items, if it is a few cheap steps from those that pass a filter.
  Replacement before_filter(NodeId value, NodeId filter, int steps_left) {
    Node node = rewriter_[value];
    const Shape all{rewriter_.module().type(filter).rows()};
    if (const Scalar* constant = node.fill()) return fill(*constant, all);
    if (node.op == Op::parents && node.operands[0] == filter)
      return rewriter_.add({.op = Op::positions, .type = {.shape = all}});
    const bool is_cheap = has(node.op, property::elementwise) && !has(node.op, property::libm) && node.op != Op::check;
    if (steps_left == 0 || (!is_cheap && node.op != Op::gather)) return std::nullopt;
    for (NodeId& each : std::span(node.operands).subspan(node.op == Op::gather ? 1 : 0)) {
      const Replacement earlier = before_filter(each, filter, steps_left - 1);
      if (!earlier) return std::nullopt;
      each = *earlier;
    }
    return rewriter_.add(std::move(node));
  }

  // Items that fail a cut count as the identity, so nothing is compacted, and no combination is stored.
  Replacement masked_reduction(const Node& nest) {
    const Replacement values = before_filter(id(0), nest.operands[1], most_steps_after_filter);
    if (!values) return std::nullopt;
    const ValueType type = rewriter_.module().type(*values);
    const NodeId neutral = fill(identity(combiner(node_.reducer), type.dtype), type.shape);
    const NodeId masked =
        rewriter_.add({.op = Op::where, .operands = {rewriter_[nest.operands[1]].operands[0], *values, neutral}});
    return rewriter_.add({.op = Op::reduce_lists, .operands = {masked, nest.operands[0]}, .reducer = node_.reducer});
  }

  static bool is_one_item_each(const Node& axis) { return axis.op == Op::regular && axis.sizes[0] == 1; }

  static bool dissolves(const Node& axis) { return axis.op == Op::regular && !loses_doubtful_size(axis.sizes, {}); }

  Replacement lists() {
    switch (node_.op) {
      case Op::slice_lists: {
        const bool is_whole =
            operand(1).op == Op::positions && is(2, Scalar(0)) && is(3, Scalar::highest(DType::int64));
        return is_whole ? Replacement(id(0)) : std::nullopt;
      }
      case Op::sliced_items:
      case Op::match_lists:
        if (before_transfers(id(0)) != before_transfers(id(1))) return std::nullopt;
        return rewriter_.add({.op = Op::positions, .type = {.shape = {operand(0).type.target}}});
      case Op::parents:
        if (!is_one_item_each(operand(0))) return std::nullopt;
        return rewriter_.add({.op = Op::positions, .type = {.shape = operand(0).type.shape}});
      case Op::pick:
        if (const auto sorted = as_sorted_positions(id(2)); sorted && sorted->axis == id(0) && sorted->rows == id(1))
          return sorted->order;
        return is_one_item_each(operand(0)) && is(2, Scalar(0)) ? Replacement(id(1)) : std::nullopt;
      case Op::nest:
        if (!dissolves(operand(0)) || !dissolves(operand(1))) return std::nullopt;
        return rewriter_.add(
            {.op = Op::regular, .type = node_.type, .sizes = {operand(0).sizes[0] * operand(1).sizes[0]}});
      case Op::counts: {
        const Node axis = operand(0);
        if (!dissolves(axis)) return std::nullopt;
        return shaped(Op::broadcast, rewriter_.add({.op = Op::size, .sizes = axis.sizes}), axis.type.shape);
      }
      case Op::reduce_lists: {
        const Node axis = operand(1);
        if (finds_position(node_.reducer)) return std::nullopt;
        if (axis.op == Op::nest && rewriter_[axis.operands[1]].op == Op::filter) return masked_reduction(axis);
        if (axis.op != Op::regular) return std::nullopt;
        const NodeId table = shaped(Op::reshape, id(0), {axis.type.rows(), axis.sizes[0]});
        return rewriter_.add({.op = Op::reduce, .operands = {table}, .integers = {1}, .reducer = node_.reducer});
      }
      default: return std::nullopt;
    }
  }

  Rewriter& rewriter_;
  const Node& node_;
  bool fast_math_;
};

}  // namespace

Module simplify(const Module& module, bool fast_math) {
  const auto rule = [&](Rewriter& rewriter, const Node& node) { return Simplifier(rewriter, node, fast_math).run(); };
  return Rewriter::rewrite(module, {.rule = rule, .merge_equal_nodes = true});
}

}  // namespace tracefuse::detail
