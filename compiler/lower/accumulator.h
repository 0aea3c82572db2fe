#pragma once

#include <vector>

#include "builder.h"
#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// A reducer as operations on a state that can be split among lanes, blocks and threads and merged again.
/// float32 accumulates in float64, a float64 sum carries its rounding error, and a product its exponent, so order
/// hardly matters.
class Accumulator {
 public:
  using State = std::vector<loop::Value>;

  /// In a dense argmin or argmax the first NaN wins, and in a list only one that leads.
  /// A scattered state is the one number that `combine` works on.
  enum class Rule : std::uint8_t { dense, list, scattered };

  Accumulator(loop::Builder& builder, Reducer reducer, DType dtype, Rule rule = Rule::dense);
  /// For a node that has a reducer.
  static Accumulator of(loop::Builder& builder, const Module& module, const Node& node);

  /// The same for lists of fewer than 2^31 items, whose positions then take half the registers.
  [[nodiscard]] Accumulator for_short_lists() const;

  [[nodiscard]] State initial() const;
  /// `position` matters only to argmin and argmax, and must rise in each lane. The item counts only where `present`, if
  /// that is given.
  [[nodiscard]] State absorb(const State& state, loop::Value item, const Size& position,
                             loop::Value present = loop::none) const;
  [[nodiscard]] State absorb_out_of_order(const State& state, loop::Value item, const Size& position) const;
  [[nodiscard]] State merge(const State& a, const State& b) const;
  [[nodiscard]] State fold_lanes(const State& state) const;
  [[nodiscard]] loop::Value result(const State& state) const;

  /// The state as variables, for carrying it through loops.
  [[nodiscard]] State variables(bool is_varying) const;
  [[nodiscard]] State read(const State& variables) const;
  void write(const State& variables, const State& state) const;
  /// The state in memory, one array for each of its values.
  [[nodiscard]] State load(const std::vector<int>& memories, const Size& address) const;
  void store(const std::vector<int>& memories, const Size& address, const State& state) const;

 private:
  [[nodiscard]] loop::Value is_nan(loop::Value value) const { return builder_.compute(Op::not_equal, {value, value}); }
  [[nodiscard]] loop::Value key_of(loop::Value item) const;
  [[nodiscard]] loop::Value is_better(loop::Value a, loop::Value b) const;
  [[nodiscard]] State merge_positions(const State& a, const State& b) const;

  loop::Builder& builder_;
  Reducer reducer_;
  DType dtype_;
  DType working_dtype_;
  DType position_dtype_ = DType::int64;
  bool is_compensated_;
  bool is_scaled_;
};

}  // namespace tracefuse::detail
