#pragma once

#include <vector>

#include "value.h"

// NumPy 2's rules for the dtype of a result (NEP 50).
namespace tracefuse::detail {

DType promote(DType a, DType b);
/// As `numpy.result_type`: a Python scalar decides only if it is of a higher kind than every array.
DType common_dtype(const Recorder& recorder, const std::vector<Value>& operands);
/// Itself if it is a float or complex, and otherwise float64.
inline DType inexact_or_float64(DType dtype) { return is_inexact(dtype) ? dtype : DType::float64; }

/// The dtype in which a function of floats is computed.
DType float_dtype(const Recorder& recorder, const std::vector<Value>& operands);
/// A Python scalar as a number of `dtype`. An integer is required to fit.
Value settle(Recorder& recorder, const Value& scalar, DType dtype);

}  // namespace tracefuse::detail
