#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/array.h"

namespace tracefuse::python {

namespace nb = nanobind;

/// Views a Python int or float, a NumPy array or scalar, or a (type, length, buffers) triple for an Awkward array.
Array to_array(nb::handle object);
/// A Python number, a NumPy array, or a (type, buffers) pair for an Awkward array.
nb::object from_array(const Array& array);
Scalar to_scalar(nb::handle number);
nb::object from_scalar(const Scalar& value);
DType to_dtype(std::string_view name);

/// As (tag, text, children) tuples.
detail::Nesting to_nesting(nb::handle tree);
nb::tuple from_nesting(const detail::Nesting& nesting);

void bind_tracing(nb::module_& module);

}  // namespace tracefuse::python
