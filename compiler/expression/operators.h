#pragma once

#include "object.h"

// What Python's own syntax means for objects. `member` is any tracer of the trace.
namespace tracefuse::detail::expression {

Object number_from(const TypeTracer& member, const Syntax& literal);
/// Python's numbers stay so, and thus take the dtype of the arrays that they meet later.
Object operate(const TypeTracer& member, const Syntax& operation, const std::vector<Object>& operands);
/// Python's own `abs`, `pow`, `round`, `int` and `float`. Nothing where NumPy's function of that name is meant.
std::optional<Object> call_built_in(const TypeTracer& member, const Syntax& name, const std::vector<Object>& arguments);
Object attribute_of(const TypeTracer& array, const Syntax& attribute);
Object subscript(const TypeTracer& member, const Object& of, const Object& key);
Slice slice_of(const TypeTracer& member, const Object& start, const Object& stop, const Object& step);

}  // namespace tracefuse::detail::expression
