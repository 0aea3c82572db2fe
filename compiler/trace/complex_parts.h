#pragma once

#include <optional>

#include "expr.h"

// The graph computes on real numbers only. A complex value is an input, or the `complex` of its two parts.
namespace tracefuse::detail {

struct Complex {
  Expr re;
  Expr im;

  /// A real number has zeros as its imaginary part.
  static Complex of(Expr z);
  [[nodiscard]] Expr joined() const { return re.apply(Op::complex, im); }
};

/// What `node` means on complex operands, composed of real ops. Nothing if it can be added as it is.
std::optional<NodeId> compose_complex(Recorder& recorder, const Node& node);

Complex operator*(Complex a, Complex b);
Complex operator/(Complex a, Complex b);
Expr magnitude(Complex z);
Complex complex_power(Complex base, Complex exponent);
/// A function of the C library, with C99's branch cuts and special values. Nothing if `op` is not one.
std::optional<Complex> complex_function(Op op, Complex z);

}  // namespace tracefuse::detail
