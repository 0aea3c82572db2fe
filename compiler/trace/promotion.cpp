#include "promotion.h"

#include <fmt/core.h>

#include <algorithm>

#include "expr.h"

namespace tracefuse::detail {
namespace {

int rank_of_kind(DType dtype) {
  if (dtype == DType::bool_) return 0;
  return is_float(dtype) ? 2 : 1;
}

// The bytes of the smallest float that holds every value.
int float_bytes(DType dtype) { return is_float(dtype) ? item_size(dtype) : std::min(8, 2 * item_size(dtype)); }

}  // namespace

DType promote(DType a, DType b) {
  if (a == DType::bool_) return b;
  if (b == DType::bool_) return a;
  if (is_float(a) || is_float(b))
    return std::max(float_bytes(a), float_bytes(b)) == 8 ? DType::float64 : DType::float32;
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
  return weak == 2 ? DType::float64 : DType::int64;
}

DType float_dtype(const Recorder& recorder, const std::vector<Value>& operands) {
  const DType common = common_dtype(recorder, operands);
  int bytes = 0;
  for (const Value& operand : operands) {
    bytes = std::max(bytes, float_bytes(operand.kind == Kind::python ? common : dtype_of(recorder, operand)));
  }
  if (bytes < 4) {
    recorder.fail(ErrorKind::unsupported,
                  "NumPy gives float16 for booleans and 8-bit integers, and float16 is not "
                  "compiled; convert the operand to float32 first");
  }
  return bytes == 4 ? DType::float32 : DType::float64;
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
  return Value::dense(value.to(dtype).id);
}

}  // namespace tracefuse::detail
