#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tracefuse/ir/device.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/op.h"
#include "tracefuse/ir/scalar.h"
#include "tracefuse/ir/size.h"

namespace tracefuse::detail {

using NodeId = std::uint32_t;

/// The type of one SSA value. Records, options and nesting have dissolved into several of these.
struct ValueType {
  enum class Role : std::uint8_t {
    numbers,
    /// Positions below `target`. They take no arithmetic, so a gather by them is in bounds.
    index,
    /// As `index`, or -1 for none. A gather gives zero there, and lists are empty.
    optional_index,
    /// A ragged axis: `target` items cut into `shape[0]` consecutive lists.
    axis,
  };

  DType dtype = DType::int64;
  Shape shape{};
  Role role = Role::numbers;
  Size target{};

  static ValueType index(Shape shape, Size target);
  static ValueType axis(Size rows, Size items);

  [[nodiscard]] bool is_axis() const { return role == Role::axis; }
  [[nodiscard]] bool is_index() const { return role == Role::index || role == Role::optional_index; }
  [[nodiscard]] bool may_be_none() const { return role == Role::optional_index; }
  [[nodiscard]] const Size& rows() const { return shape.at(0); }
  [[nodiscard]] ValueType with_shape(Shape other) const { return {dtype, std::move(other), role, target}; }
  [[nodiscard]] std::string str() const;

  friend bool operator==(const ValueType&, const ValueType&) = default;
};

/// The call in the user's code that a node came from.
struct Origin {
  std::string file;
  int line = 0;
  std::string function;
  /// The text of that line, where the front end has it.
  std::string source{};

  /// `analysis.py:14: add: ` and the message.
  [[nodiscard]] std::string describe(const std::string& message) const;
};

/// What a node or a guard raises.
struct Failure {
  ErrorKind kind = ErrorKind::value;
  std::string message{};

  friend bool operator==(const Failure&, const Failure&) = default;
};

/// What a `call` runs: an op that back ends offer by name.
struct Callee {
  std::string name;
  /// The compiler only carries this text.
  std::string parameters{};
  /// The dtype and the rank of each result. The node's `sizes` are their dimensions.
  std::vector<std::pair<DType, std::size_t>> results{};
  /// Whether the last operand says if it runs at all. If it does not, its results are zeros.
  bool is_conditional = false;
  /// The positions of the operands whose types do not choose the back end.
  std::vector<std::int64_t> ignored{};

  friend bool operator==(const Callee&, const Callee&) = default;
};

/// One op applied. Where operands do not determine the result (a cast's dtype, a reshape's shape), `type` says it.
struct Node {
  Op op = Op::input;
  std::vector<NodeId> operands{};
  ValueType type{};
  std::vector<std::int64_t> integers{};
  std::vector<Size> sizes{};
  /// A constant's items in row-major order, or one that fills it.
  std::vector<Scalar> values{};
  Reducer reducer = Reducer::sum;
  Failure failure{};
  /// Where a transfer leads.
  Device device{};
  std::shared_ptr<const Callee> callee{};
  std::shared_ptr<const Origin> origin{};

  static Node call(Callee callee, std::vector<NodeId> operands, const std::vector<ValueType>& results);
  [[nodiscard]] std::vector<ValueType> call_results() const;
  /// The op's name, or that of what a call runs.
  [[nodiscard]] std::string name() const { return callee ? callee->name : std::string(info(op).name); }

  /// The number that fills this node, if it is such a constant.
  [[nodiscard]] const Scalar* fill() const {
    return op == Op::constant && values.size() == 1 ? values.data() : nullptr;
  }
  /// Whether this is a constant with a value for each item.
  [[nodiscard]] bool is_table() const { return op == Op::constant && fill() == nullptr; }
  /// For a restride: how far along its operand's axis a step along its own axis leads.
  [[nodiscard]] std::int64_t weight(std::size_t operand_axis, std::size_t own_axis) const {
    return integers[(operand_axis * type.shape.size()) + own_axis];
  }
  /// The symbols that its type and attributes name.
  [[nodiscard]] std::vector<std::string> symbols() const;
  [[noreturn]] void fail(ErrorKind kind, const std::string& message) const;
};

/// A relation between sizes that must hold for a node's accesses to be in bounds.
struct Obligation {
  enum class Kind : std::uint8_t {
    same_size,
    same_total,
    /// `left` is a position below `right`, unless `count` is zero.
    in_bounds,
    /// Only what every kind asks of `count`.
    not_negative,
  };
  Kind kind = Kind::same_size;
  Size left{};
  Size right{};
  /// A number of items, which must not be negative.
  Size count = 1;
  std::shared_ptr<const Origin> origin{};

  /// Throws if it is false for these values, and passes if a symbol has none.
  void check(const SizeValues& values) const;
};

}  // namespace tracefuse::detail
