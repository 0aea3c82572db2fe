#pragma once

#include <string>
#include <vector>

#include "expr.h"
#include "tracefuse/creation.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/manipulation.h"
#include "tracefuse/reducers.h"
#include "tracefuse/structure.h"
#include "value.h"

// The steps that NumPy's functions on dense arrays are composed of. Axes here are already resolved.
namespace tracefuse::detail {

Shape without_ones(Shape shape);
/// Increasing, and by default all. Throws if one is out of bounds or repeated.
std::vector<std::int64_t> resolve_axes(const Recorder& recorder, const Axes& axes, int ndim);
/// `count` positions from `start` on, which must be in bounds.
TypeTracer slab(const TypeTracer& x, int axis, const Size& start, const Size& count);
/// A vector, shaped to broadcast along one of `ndim` axes.
TypeTracer along(const TypeTracer& vector, int axis, int ndim);
/// The position of each item of `x` along an axis, shaped to broadcast.
TypeTracer positions_along(const TypeTracer& x, int axis);
/// With no axis, the flattened array and 0.
std::pair<TypeTracer, int> with_axis(const Call& call, const Operand& x, std::optional<int> axis);
/// `axes` moved to the end, and merged into one.
TypeTracer merged_last(const TypeTracer& x, const std::vector<std::int64_t>& axes);

/// A size's value in the example, with a guard.
std::int64_t known_size(const Call& call, const Size& size);
/// A size as a NumPy scalar.
TypeTracer size_scalar(const Call& call, const Size& size);
/// `value`, if `holds`, which broadcasts to it. Otherwise a ValueError.
TypeTracer checked(const Call& call, const TypeTracer& holds, const std::string& problem, const TypeTracer& value);
/// A ValueError before each call, or now, if a dimension is negative. One that data decide is checked where it is used.
void require_count(const Call& call, const Size& count, const std::string& problem);
/// `x`, if it has `least` items or more along `axis`. Otherwise a ValueError.
TypeTracer long_enough(const Call& call, const TypeTracer& x, int axis, const Size& least, const std::string& problem);
/// `x` under a shape that its own must turn out to equal.
TypeTracer conformed(const Call& call, const TypeTracer& x, const Shape& shape, const std::string& problem);
void require_ndim(const Call& call, const TypeTracer& x, int least, int most, const char* what);
DType result_dtype(const Call& call, const std::vector<Operand>& operands);

}  // namespace tracefuse::detail
