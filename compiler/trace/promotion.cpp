#include "promotion.h"

#include <fmt/core.h>

#include <algorithm>

#include "expr.h"

namespace tracefuse::detail {
namespace {

int rank_of_kind(DType dtype) {
  if (dtype == DType::bool_) return 0;
  if (is_complex(dtype)) return 3;
  return is_float(dtype) ? 2 : 1;
}

// The bytes of the smallest float that holds every value, or every real part.
int float_bytes(DType dtype) {
  return is_inexact(dtype) ? item_size(component_dtype(dtype)) : std::min(8, 2 * item_size(dtype));
}

DType inexact_dtype(int bytes, bool has_two_parts) {
  if (bytes == 2 && !has_two_parts) return DType::float16;
  const DType real = bytes == 8 ? DType::float64 : DType::float32;
  return has_two_parts ? complex_dtype(real) : real;
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == DType::bool_) return b;
  if (b == DType::bool_) return a;
  if (is_inexact(a) || is_inexact(b))
    return inexact_dtype(std::max(float_bytes(a), float_bytes(b)), is_complex(a) || is_complex(b));
  if (is_signed(a) == is_signed(b)) return std::max(a, b);
  if (is_signed(b)) std::swap(a, b);
  return b == DType::uint64 ? DType::float64 : integer_dtype(true, std::max(item_size(a), 2 * item_size(b)));
}

DType common_dtype(const Recorder& recorder, const std::vector<Value>& operands) {
  DType strong = DType::bool_;
  int weak = 0;
  for (const Value& operand : operands) {
    const DType dtype = dtype_of(recorder, operand);
    if (operand.kind == Kind::python) weak = std::max(weak, rank_of_kind(dtype));
    else strong = promote(strong, dtype);
  }
  if (weak <= rank_of_kind(strong)) return strong;
  if (weak == 3) return is_float(strong) ? complex_dtype(strong) : DType::complex128;
  return weak == 2 ? DType::float64 : DType::int64;
}

DType float_dtype(const Recorder& recorder, const std::vector<Value>& operands) {
  const DType common = common_dtype(recorder, operands);
  int bytes = 0;
  for (const Value& operand : operands) {
    bytes = std::max(bytes, float_bytes(operand.kind == Kind::python ? common : dtype_of(recorder, operand)));
  }
  return inexact_dtype(bytes, is_complex(common));
}

Value settle(Recorder& recorder, const Value& scalar, DType dtype) {
  Expr value{&recorder, scalar.columns.node};
  if (is_integer(dtype) && is_integer(value.dtype()) && dtype != value.dtype()) {
    const Expr survives = value.to(dtype).to(value.dtype()) == value;
    const Expr fits = survives & ((value.to(dtype) < 0) == (value < 0));
    const auto example = recorder.example(fits.id) == Scalar(false) ? recorder.example(value.id) : std::nullopt;
    const std::string message =
        fmt::format("the integer {}is out of bounds for {}", example ? example->str() + " " : "", to_string(dtype));
    value.id = recorder.require(fits.id, {ErrorKind::overflow, message}, value.id);
  }
  if (is_complex(value.dtype()) && !is_complex(dtype) && dtype != DType::bool_)
    recorder.fail(ErrorKind::type, fmt::format("cannot convert a complex number to {}", to_string(dtype)));
  return Value::dense(value.to(dtype).id);
}

}  // namespace tracefuse::detail
