#pragma once

#include <vector>

#include "builder.h"

namespace tracefuse::detail {

/// A reducer as operations on a state that can be split among lanes, blocks and threads and merged again.
/// float32 accumulates in float64, and a float64 sum carries its rounding error, so order hardly matters.
class Accumulator {
 public:
  using State = std::vector<loop::Value>;

  Accumulator(loop::Builder& builder, Reducer reducer, DType dtype);

  [[nodiscard]] State initial() const;
  /// `position` matters only to argmin and argmax, which follow NumPy: the first NaN, else the first best.
  [[nodiscard]] State absorb(const State& state, loop::Value item, const Size& position) const;
  [[nodiscard]] State merge(const State& a, const State& b) const;
  [[nodiscard]] State fold_lanes(const State& state) const;
  [[nodiscard]] loop::Value result(const State& state) const;

  /// The state as variables, for carrying it through loops.
  [[nodiscard]] State variables(bool is_varying) const;
  [[nodiscard]] State read(const State& variables) const;
  void write(const State& variables, const State& state) const;

 private:
  [[nodiscard]] loop::Value is_nan(loop::Value value) const { return builder_.compute(Op::not_equal, {value, value}); }
  [[nodiscard]] State merge_positions(const State& a, const State& b) const;

  loop::Builder& builder_;
  Reducer reducer_;
  DType dtype_;
  DType working_dtype_;
  bool is_compensated_;
};

}  // namespace tracefuse::detail
