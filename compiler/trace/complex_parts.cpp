#include "complex_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tracefuse::detail {
namespace {

bool is_linear(const Node& node) {
  constexpr std::array sums{Op::add, Op::subtract, Op::negative, Op::rint};
  if (has_reducer(node.op)) return node.reducer == Reducer::sum;
  return has(node.op, property::view | property::moves) || std::ranges::count(sums, node.op) > 0;
}

Expr on_each_part(Recorder& recorder, const Node& node) {
  const auto on_part = [&](Expr Complex::* part) {
    Node own = node;
    for (NodeId& operand : own.operands) {
      if (is_complex(recorder.dtype(operand))) operand = (Complex::of({&recorder, operand}).*part).id;
    }
    return Expr{&recorder, recorder.add(std::move(own))};
  };
  return Complex{on_part(&Complex::re), on_part(&Complex::im)}.joined();
}

Expr converted(Complex z, DType to) {
  if (is_complex(to)) return Complex{z.re.to(component_dtype(to)), z.im.to(component_dtype(to))}.joined();
  return to == DType::bool_ ? (z.re != 0) | (z.im != 0) : z.re.to(to);
}

// By the real part first.
Expr precedes(Op op, Complex a, Complex b) {
  return ((a.re < b.re) & ~is_nan(a.im) & ~is_nan(b.im)) | ((a.re == b.re) & a.im.apply(op, b.im));
}

std::optional<Expr> arithmetic(Op op, Expr left, Expr right) {
  const Complex a = Complex::of(left);
  const Complex b = Complex::of(right);
  const auto matmul = [](Expr x, Expr y) { return x.apply(Op::matmul, y); };
  switch (op) {
    case Op::real: return a.re;
    case Op::imag: return a.im;
    case Op::absolute: return magnitude(a);
    case Op::multiply: return (a * b).joined();
    case Op::divide: return (a / b).joined();
    case Op::power: return complex_power(a, b).joined();
    case Op::matmul:
      return Complex{matmul(a.re, b.re) - matmul(a.im, b.im), matmul(a.re, b.im) + matmul(a.im, b.re)}.joined();
    case Op::equal: return (a.re == b.re) & (a.im == b.im);
    case Op::not_equal: return (a.re != b.re) | (a.im != b.im);
    case Op::less:
    case Op::less_equal: return precedes(op, a, b);
    case Op::minimum: return (is_nan(left) | (left <= right)).select(left, right);
    case Op::maximum: return (is_nan(left) | (right <= left)).select(left, right);
    case Op::fmin: return (is_nan(right) | (left <= right)).select(left, right);
    case Op::fmax: return (is_nan(right) | (right <= left)).select(left, right);
    default: break;
  }
  const auto result = complex_function(op, a);
  return result ? std::optional(result->joined()) : std::nullopt;
}

}  // namespace

Complex Complex::of(Expr z) {
  if (!is_complex(z.dtype())) return {z, z.like(0)};
  const Node& node = z.recorder->module[z.id];
  if (node.op == Op::complex) return {{z.recorder, node.operands[0]}, {z.recorder, node.operands[1]}};
  return {z.apply(Op::real), z.apply(Op::imag)};
}

std::optional<NodeId> compose_complex(Recorder& recorder, const Node& node) {
  const auto is_pair = [&](NodeId id) { return is_complex(recorder.dtype(id)); };
  if (std::ranges::none_of(node.operands, is_pair) && (node.op != Op::cast || !is_complex(node.type.dtype)))
    return std::nullopt;
  const Expr first{&recorder, node.operands.front()};
  if ((node.op == Op::real || node.op == Op::imag) && recorder.module[first.id].op != Op::complex) return std::nullopt;
  if (node.op == Op::cast) return converted(Complex::of(first), node.type.dtype).id;
  if (is_linear(node)) return on_each_part(recorder, node).id;
  if (!has(node.op, property::elementwise) && node.op != Op::matmul)
    recorder.fail(ErrorKind::unsupported, "is not compiled for complex numbers; use their parts or their magnitude");
  if (const auto result = arithmetic(node.op, first, {&recorder, node.operands.back()})) return result->id;
  recorder.fail(ErrorKind::type, fmt::format("is not defined for {}", to_string(first.dtype())));
}

}  // namespace tracefuse::detail
