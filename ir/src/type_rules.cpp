// One rule for each family in the op table. A rule checks a node against its operands and gives its type.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

using Role = ValueType::Role;

class Rules {
 public:
  Rules(const Module& module, const Node& node) : module_(module), node_(node), wanted_(node.type) {}

  [[nodiscard]] ValueType input() const {
    takes(0);
    return {wanted_.dtype, wanted_.shape};
  }

  [[nodiscard]] ValueType constant() const {
    takes(0);
    const auto count = static_cast<std::int64_t>(node_.values.size());
    const bool is_fixed =
        std::ranges::all_of(wanted_.shape, [](const Size& size) { return size.constant().has_value(); });
    require(count == 1 || (is_fixed && product(wanted_.shape) == count), "needs one value, or one for each item");
    require(std::ranges::all_of(node_.values, [&](const Scalar& value) { return value.dtype() == wanted_.dtype; }),
            "has a value of another dtype");
    return {wanted_.dtype, wanted_.shape};
  }

  [[nodiscard]] ValueType size() const {
    takes(0, 0, 1);
    return {DType::int64};
  }

  [[nodiscard]] ValueType transfer() const {
    takes(1);
    return operand(0);
  }

  [[nodiscard]] ValueType unary() const { return alike(1); }
  [[nodiscard]] ValueType binary() const { return alike(2); }
  [[nodiscard]] ValueType ternary() const { return alike(3); }
  [[nodiscard]] ValueType compare() const { return {DType::bool_, alike(2).shape}; }
  [[nodiscard]] ValueType cast() const { return {wanted_.dtype, alike(1).shape}; }

  [[nodiscard]] ValueType reinterpret() const {
    const ValueType from = alike(1);
    require(item_size(from.dtype) >= 4 && !is_unsigned(from.dtype), "takes signed numbers of 32 or 64 bits");
    return {reinterpreted_dtype(from.dtype), from.shape};
  }

  [[nodiscard]] ValueType component() const {
    const ValueType from = alike(1);
    const Op source = module_[node_.operands[0]].op;
    require(is_complex(from.dtype) && (source == Op::input || source == Op::result),
            "reads a complex input, or a complex result of a call");
    return {component_dtype(from.dtype), from.shape};
  }

  [[nodiscard]] ValueType complex() const { return {complex_dtype(alike(2).dtype), numbers(0).shape}; }

  [[nodiscard]] ValueType where() const {
    takes(3);
    expect(0, {DType::bool_, numbers(1).shape});
    expect(2, numbers(1));
    return numbers(1);
  }

  [[nodiscard]] ValueType check() const {
    const bool names_row = node_.operands.size() > 2;
    takes(names_row ? 3 : 2);
    if (names_row) expect(2, ValueType::index({length(0)}, operand(2).target));
    expect(1, {DType::bool_, numbers(0).shape});
    return numbers(0);
  }

  [[nodiscard]] ValueType broadcast() const {
    takes(1);
    const Shape& from = array(0).shape;
    const auto fits = [](const Size& size, const Size& goal) { return size == 1 || size == goal; };
    require(from.size() <= wanted_.shape.size() && std::equal(from.rbegin(), from.rend(), wanted_.shape.rbegin(), fits),
            "stretches only dimensions of 1");
    return array(0).with_shape(wanted_.shape);
  }

  [[nodiscard]] ValueType transpose() const {
    const Shape& from = array(0).shape;
    takes(1, from.size());
    std::vector<std::int64_t> axes(from.size());
    std::iota(axes.begin(), axes.end(), 0);
    require(std::ranges::is_permutation(node_.integers, axes), "needs each axis once");
    Shape shape;
    for (const std::int64_t axis : node_.integers) shape.push_back(from[axis]);
    return array(0).with_shape(shape);
  }

  [[nodiscard]] ValueType slice() const {
    const std::size_t rank = array(0).shape.size();
    takes(1, rank, rank);
    require(wanted_.shape.size() == rank, "keeps the number of axes");
    require(std::ranges::count(node_.integers, 0) == 0, "takes no step of zero");
    return array(0).with_shape(wanted_.shape);
  }

  [[nodiscard]] ValueType reshape() const {
    takes(1);
    return array(0).with_shape(wanted_.shape);
  }

  [[nodiscard]] ValueType conform() const {
    require(wanted_.shape.size() == array(0).shape.size(), "keeps the number of axes");
    return reshape();
  }

  [[nodiscard]] ValueType restride() const {
    takes(1, wanted_.shape.size() * numbers(0).shape.size());
    require(std::ranges::all_of(node_.integers, [](std::int64_t weight) { return weight == 0 || weight == 1; }),
            "takes weights of 0 or 1");
    return numbers(0).with_shape(wanted_.shape);
  }

  [[nodiscard]] ValueType update() const {
    const ValueType& base = numbers(0);
    const std::size_t rank = base.shape.size();
    const auto indexed = std::ranges::find(node_.integers, 0);
    takes(indexed == node_.integers.end() ? 2 : 3, rank, rank);
    require(numbers(1).dtype == base.dtype && numbers(1).shape.size() == rank, "needs values like its base");
    if (indexed != node_.integers.end()) {
      const auto axis = indexed - node_.integers.begin();
      expect_index(2, base.shape[axis]);
      require(std::ranges::count(node_.integers, 0) == 1 && length(2) == numbers(1).shape[axis],
              "takes an index along one axis, as long as the values");
    }
    return base;
  }

  [[nodiscard]] ValueType matmul() const {
    takes(2);
    require(accepts(node_.op, numbers(0).dtype) && numbers(0).shape.size() >= 2 && !numbers(1).shape.empty(),
            "needs matrices of numbers");
    ValueType type = numbers(0);
    ValueType right = type;
    right.shape.end()[-2] = type.shape.back();
    right.shape.back() = type.shape.back() = numbers(1).shape.back();
    expect(1, right);
    return type;
  }

  [[nodiscard]] ValueType call() const {
    require(node_.callee && !node_.callee->results.empty(), "needs a name and a result");
    require(node_.integers.empty(), "takes no integers");
    for (std::size_t position = 0; position < node_.operands.size(); ++position) static_cast<void>(numbers(position));
    if (node_.callee->is_conditional) expect(node_.operands.size() - 1, {DType::bool_});
    return {DType::bool_};
  }

  [[nodiscard]] ValueType carried() const {
    takes(2, 2);
    expect(1, {DType::bool_});
    return numbers(0);
  }

  [[nodiscard]] ValueType loop() const {
    const std::size_t count = paired_operands();
    const Node& first = module_[node_.operands[1]];
    for (std::size_t position = 1; position <= count; ++position) {
      const Node& each = module_[node_.operands[position]];
      require(each.op == Op::carried && each.operands[1] == first.operands[1] &&
                  each.integers[0] == first.integers[0] && std::cmp_equal(each.integers[1], position - 1),
              "needs the carried values of one loop, in order");
    }
    return {DType::bool_};
  }

  [[nodiscard]] ValueType branch() const {
    static_cast<void>(paired_operands());
    return {DType::bool_};
  }

  [[nodiscard]] ValueType result() const {
    takes(1, 1);
    const Node& source = module_[node_.operands[0]];
    const bool is_control = source.op == Op::loop || source.op == Op::branch;
    const std::size_t paired = is_control ? source.operands.size() / 2 : 0;
    const auto number = static_cast<std::size_t>(node_.integers[0]);
    require(number < (source.op == Op::call ? source.callee->results.size() : paired),
            "needs a loop, a branch or a call with so many results");
    return is_control ? module_.type(source.operands[1 + number]) : source.call_results()[number];
  }

  [[nodiscard]] ValueType reduce() const {
    takes(1, node_.integers.size());
    const Shape& from = numbers(0).shape;
    Shape kept;
    auto reduced = node_.integers.begin();
    for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
      if (reduced != node_.integers.end() && *reduced == axis) ++reduced;
      else kept.push_back(from[axis]);
    }
    require(reduced == node_.integers.end(), "needs increasing axes of its operand");
    return {reduced_dtype(), kept};
  }

  [[nodiscard]] ValueType positions() const {
    takes(0);
    require(wanted_.shape.size() == 1, "has one axis");
    return ValueType::index(wanted_.shape, wanted_.rows());
  }

  [[nodiscard]] ValueType arange() const { return {DType::int64, positions().shape}; }

  [[nodiscard]] ValueType as_index() const {
    takes(1);
    expect(0, {DType::int64, {length(0)}});
    return {DType::int64, {length(0)}, Role::optional_index, wanted_.target};
  }

  [[nodiscard]] ValueType gather() const {
    takes(2);
    ValueType type = array(0);
    require(!type.shape.empty(), "needs an axis to pick from");
    expect_index(1, type.shape[0]);
    type.shape[0] = length(1);
    if (type.is_index() && operand(1).may_be_none()) type.role = Role::optional_index;
    return type;
  }

  [[nodiscard]] ValueType search() const {
    takes(2, 1);
    expect(0, {numbers(1).dtype, {length(0)}});
    require(node_.integers[0] == 0 || node_.integers[0] == 1, "takes 0 or 1 for the right side");
    return {DType::int64, numbers(1).shape};
  }

  [[nodiscard]] ValueType reduce_at() const {
    takes(2);
    require(operand(1).is_index(), "needs an index");
    expect(0, {numbers(0).dtype, {length(1)}});
    require(!finds_position(node_.reducer) && item_size(numbers(0).dtype) >= 4, "combines numbers of 32 or 64 bits");
    return {reduced_dtype(), {operand(1).target}};
  }

  [[nodiscard]] ValueType offsets() const {
    takes(1);
    expect(0, {DType::int64, {length(0)}});
    require(module_[node_.operands[0]].op == Op::input, "reads an input");
    return ValueType::axis(length(0) - 1, wanted_.target);
  }

  [[nodiscard]] ValueType regular() const {
    takes(0, 0, 1);
    require(wanted_.shape.size() == 1, "has one axis");
    return ValueType::axis(wanted_.rows(), wanted_.rows() * node_.sizes[0]);
  }

  [[nodiscard]] ValueType lists() const {
    takes(1);
    expect(0, {DType::int64, {length(0)}});
    return ValueType::axis(length(0), wanted_.target);
  }

  [[nodiscard]] ValueType filter() const {
    takes(1);
    expect(0, {DType::bool_, {length(0)}});
    return ValueType::axis(length(0), wanted_.target);
  }

  [[nodiscard]] ValueType nest() const {
    takes(2);
    require(axis(0).target == axis(1).rows(), "needs the outer items to be the inner lists");
    return ValueType::axis(axis(0).rows(), axis(1).target);
  }

  [[nodiscard]] ValueType slice_lists() const {
    takes(4);
    expect_index(1, axis(0).rows());
    expect(2, {DType::int64, {length(1)}});
    expect(3, {DType::int64, {length(1)}});
    return ValueType::axis(length(1), wanted_.target);
  }

  [[nodiscard]] ValueType combinations() const {
    takes(1, 2);
    require(node_.integers[0] >= 1 && node_.integers[0] <= most_combined_items, "combines 1 to 32 items");
    require(node_.integers[1] == 0 || node_.integers[1] == 1, "takes 0 or 1 for replacement");
    return ValueType::axis(axis(0).rows(), wanted_.target);
  }

  [[nodiscard]] ValueType parents() const {
    takes(1);
    return ValueType::index({axis(0).target}, axis(0).rows());
  }

  [[nodiscard]] ValueType sliced_items() const {
    takes(4);
    return items_of(Op::slice_lists);
  }

  [[nodiscard]] ValueType members() const {
    takes(2, 1);
    ValueType type = items_of(Op::combinations);
    require(node_.integers[0] >= 0 && node_.integers[0] < module_[node_.operands[0]].integers[0], "has no such member");
    return type;
  }

  [[nodiscard]] ValueType match_lists() const {
    takes(2);
    require(axis(0).rows() == axis(1).rows(), "needs as many lists on both sides");
    return ValueType::index({axis(0).target}, axis(1).target);
  }

  [[nodiscard]] ValueType sort_lists() const {
    require(is_signed(list_items().dtype), "needs signed integers as keys");
    return ValueType::index({axis(0).target}, axis(0).target);
  }

  [[nodiscard]] ValueType scan_lists() const {
    require(list_items().dtype != DType::bool_ && !finds_position(node_.reducer), "combines numbers");
    require(accepts(combiner(node_.reducer), numbers(1).dtype), "does not take this dtype");
    return numbers(1);
  }

  [[nodiscard]] ValueType reduce_lists() const {
    takes(2);
    expect(0, {numbers(0).dtype, {axis(1).target}});
    return {reduced_dtype(), axis(1).shape};
  }

  [[nodiscard]] ValueType pick() const {
    takes(3);
    expect_index(1, axis(0).rows());
    expect(2, {DType::int64, {length(1)}});
    return {DType::int64, {length(1)}, Role::optional_index, axis(0).target};
  }

  [[nodiscard]] ValueType counts() const {
    takes(1);
    return {DType::int64, axis(0).shape};
  }

  [[nodiscard]] ValueType local_index() const {
    takes(2);
    expect(1, ValueType::index({axis(0).target}, axis(0).rows()));
    return {DType::int64, {axis(0).target}};
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    throw TypeError(fmt::format("{} {}", info(node_.op).name, problem));
  }

  void require(bool holds, const char* problem) const {
    if (!holds) refuse(problem);
  }

  void takes(std::size_t operands, std::size_t integers = 0, std::size_t sizes = 0) const {
    if (node_.operands.size() != operands || node_.integers.size() != integers || node_.sizes.size() != sizes) {
      refuse(fmt::format("takes {} operands, {} integers and {} sizes", operands, integers, sizes));
    }
  }

  [[nodiscard]] const ValueType& operand(std::size_t position) const {
    require(position < node_.operands.size(), "lacks an operand");
    return module_.type(node_.operands[position]);
  }

  void expect(std::size_t position, const ValueType& type) const {
    if (operand(position) != type) {
      refuse(fmt::format("needs {} as operand {}, not {}", type.str(), position, operand(position).str()));
    }
  }

  void expect_index(std::size_t position, const Size& target) const {
    const Role role = operand(position).may_be_none() ? Role::optional_index : Role::index;
    expect(position, {DType::int64, {length(position)}, role, target});
  }

  [[nodiscard]] const ValueType& numbers(std::size_t position) const {
    require(operand(position).role == Role::numbers, "needs numbers");
    return operand(position);
  }

  [[nodiscard]] const ValueType& array(std::size_t position) const {
    require(!operand(position).is_axis(), "does not take lists");
    return operand(position);
  }

  [[nodiscard]] const ValueType& axis(std::size_t position) const {
    require(operand(position).is_axis(), "needs lists");
    return operand(position);
  }

  [[nodiscard]] const Size& length(std::size_t position) const {
    require(operand(position).shape.size() == 1, "needs an operand with one axis");
    return operand(position).rows();
  }

  [[nodiscard]] ValueType alike(std::size_t count) const {
    takes(count);
    if (!accepts(node_.op, numbers(0).dtype)) refuse(fmt::format("does not take {}", to_string(numbers(0).dtype)));
    for (std::size_t position = 1; position < count; ++position) expect(position, numbers(0));
    return numbers(0);
  }

  [[nodiscard]] const ValueType& list_items() const {
    takes(2);
    expect(1, {numbers(1).dtype, {axis(0).target}});
    return numbers(1);
  }

  // A condition, then two runs of values with the same types. Gives the length of a run.
  [[nodiscard]] std::size_t paired_operands() const {
    const std::size_t count = std::max<std::size_t>(node_.operands.size() / 2, 1);
    takes(1 + (2 * count));
    expect(0, {DType::bool_});
    for (std::size_t position = 1; position <= count; ++position) expect(position + count, numbers(position));
    return count;
  }

  [[nodiscard]] DType reduced_dtype() const {
    require(accepts(combiner(node_.reducer), numbers(0).dtype), "does not take this dtype");
    return finds_position(node_.reducer) ? DType::int64 : numbers(0).dtype;
  }

  // The operands after the first repeat those of the op that made the lists, so that they stay alive.
  [[nodiscard]] ValueType items_of(Op maker) const {
    const Node& lists = module_[node_.operands[0]];
    require(lists.op == maker && std::equal(node_.operands.begin() + 1, node_.operands.end(), lists.operands.begin()),
            "needs new lists, then the operands that made them");
    return ValueType::index({axis(0).target}, axis(1).target);
  }

  const Module& module_;
  const Node& node_;
  const ValueType& wanted_;
};

constexpr std::array rules{
#define TRACEFUSE_RULE(name, rule, domain, properties, cost) &Rules::rule,
    TRACEFUSE_OPS(TRACEFUSE_RULE)
#undef TRACEFUSE_RULE
};

}  // namespace

ValueType infer_type(const Module& module, const Node& node) {
  if (std::ranges::any_of(node.operands, [&](NodeId id) { return id >= module.size(); })) {
    throw TypeError("an operand is not defined before its use");
  }
  const auto refuse = [&](DType dtype) {
    throw TypeError(fmt::format("{} does not take {}", info(node.op).name, to_string(dtype)));
  };
  for (const NodeId operand : node.operands) {
    const DType dtype = module.type(operand).dtype;
    const bool is_taken =
        is_complex(dtype) ? node.op == Op::real || node.op == Op::imag : has(node.op, property::moves | property::view);
    if (is_storage_only(dtype) && !is_taken && node.op != Op::call) refuse(dtype);
  }
  ValueType type = (Rules(module, node).*rules.at(static_cast<std::size_t>(node.op)))();
  if (is_complex(type.dtype) && node.op != Op::input && node.op != Op::complex && node.op != Op::result)
    refuse(type.dtype);
  return type;
}

}  // namespace tracefuse::detail
