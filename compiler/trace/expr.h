#pragma once

#include "recorder.h"

namespace tracefuse::detail {

/// A node with operators, so that composed ops read as formulas. Operands agree in dtype and shape, and a
/// literal takes those of the other operand.
struct Expr {
  Recorder* recorder = nullptr;
  NodeId id = 0;

  [[nodiscard]] DType dtype() const { return recorder->dtype(id); }
  [[nodiscard]] Shape shape() const { return recorder->shape(id); }
  /// The items at an index.
  [[nodiscard]] Expr at(NodeId index) const { return {recorder, recorder->add(Op::gather, {id, index})}; }
  /// A single number, or an array with dimensions of 1, in the shape of another.
  [[nodiscard]] Expr beside(Expr other) const { return {recorder, recorder->view(Op::broadcast, id, other.shape())}; }
  [[nodiscard]] Expr reshape(const Shape& to) const { return {recorder, recorder->view(Op::reshape, id, to)}; }
  [[nodiscard]] Expr like(const Scalar& value) const {
    return Expr{recorder, recorder->fill(value.cast(component_dtype(dtype())), recorder->shape(id))}.to(dtype());
  }
  [[nodiscard]] Expr like(double value) const { return like(Scalar(value)); }
  [[nodiscard]] Expr to(DType other) const { return {recorder, recorder->cast(id, other)}; }
  [[nodiscard]] Expr apply(Op op) const { return {recorder, recorder->add(op, {id})}; }
  [[nodiscard]] Expr apply(Op op, Expr other) const { return {recorder, recorder->add(op, {id, other.id})}; }
  [[nodiscard]] Expr select(Expr chosen, Expr otherwise) const {
    return {recorder, recorder->add(Op::where, {id, chosen.id, otherwise.id})};
  }
  /// This, if `holds`, which broadcasts to it. Otherwise a ValueError.
  [[nodiscard]] Expr only_if(Expr holds, const std::string& problem) const {
    return {recorder, recorder->require(holds.id, {ErrorKind::value, problem}, id)};
  }
};

#define TRACEFUSE_OPERATOR(spelling, op, left, right)                          \
  inline Expr spelling(Expr a, Expr b) { return (left).apply(Op::op, right); } \
  inline Expr spelling(Expr a, double b) { return spelling(a, a.like(b)); }

TRACEFUSE_OPERATOR(operator+, add, a, b)
TRACEFUSE_OPERATOR(operator-, subtract, a, b)
TRACEFUSE_OPERATOR(operator*, multiply, a, b)
TRACEFUSE_OPERATOR(operator/, divide, a, b)
TRACEFUSE_OPERATOR(operator&, bitwise_and, a, b)
TRACEFUSE_OPERATOR(operator|, bitwise_or, a, b)
TRACEFUSE_OPERATOR(operator==, equal, a, b)
TRACEFUSE_OPERATOR(operator!=, not_equal, a, b)
TRACEFUSE_OPERATOR(operator<, less, a, b)
TRACEFUSE_OPERATOR(operator<=, less_equal, a, b)
TRACEFUSE_OPERATOR(operator>, less, b, a)
TRACEFUSE_OPERATOR(operator>=, less_equal, b, a)

#undef TRACEFUSE_OPERATOR

/// Reduces an array of one axis to a single number.
inline Expr whole(Reducer reducer, Expr x) {
  return {x.recorder, x.recorder->add({.op = Op::reduce, .operands = {x.id}, .integers = {0}, .reducer = reducer})};
}

inline Expr operator~(Expr a) { return a.apply(Op::invert); }
inline Expr operator-(Expr a) { return a.apply(Op::negative); }
inline Expr is_nan(Expr a) { return a.apply(Op::not_equal, a); }

}  // namespace tracefuse::detail
