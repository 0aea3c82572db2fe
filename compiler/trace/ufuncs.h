#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "expr.h"

namespace tracefuse::detail {

/// How a ufunc chooses the dtype that its operands are cast to.
enum class Casting : std::uint8_t {
  common,
  /// As `common`, but booleans become int8.
  numeric,
  /// As `common`, but booleans are refused.
  no_bool,
  /// As `common`, but floats are refused.
  bits,
  /// As `numeric`, but floats are refused.
  shift,
  floating,
  /// As `floating`, but complex numbers are refused.
  real,
  /// float32 for itself, and float64 for all other real numbers, as in SciPy.
  special,
  /// As `common`, but integers become float64.
  true_divide,
  /// float64, or complex128.
  float64,
  logical,
  /// As `common`, but integers of any two dtypes compare exactly.
  compare,
};

/// A NumPy ufunc, composed of primitives. A unary one gets its operand twice.
struct Ufunc {
  std::string_view name;
  std::size_t arity;
  Casting casting;
  Expr (*compose)(Expr, Expr);
};

std::span<const Ufunc> ufuncs();

}  // namespace tracefuse::detail
