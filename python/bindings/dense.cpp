// NumPy's functions on dense arrays. The package maps their Python signatures.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "tracefuse/tracefuse.h"

namespace tracefuse::python {
namespace {

void bind_arrays(nb::module_& module) {
  nb::enum_<PadMode>(module, "PadMode")
      .value("constant", PadMode::constant)
      .value("edge", PadMode::edge)
      .value("wrap", PadMode::wrap)
      .value("reflect", PadMode::reflect)
      .value("symmetric", PadMode::symmetric);
  module.def("real", real).def("imag", imag).def("complex", complex).def("angle", angle).def("select", select);
  module.def("full", full)
      .def("copy", copy)
      .def("contiguous", contiguous)
      .def("arange", arange)
      .def("linspace", linspace)
      .def("eye", eye);
  module.def("tril", tril).def("triu", triu).def("diag", diag).def("meshgrid", meshgrid).def("as_size", as_size);
  module.def("diagonal", diagonal).def("sliding_window_view", sliding_window_view).def("split", split);
  module.def("concat", concat).def("stack", stack).def("roll", roll).def("tile", tile).def("pad", pad);
  module.def("repeat", nb::overload_cast<const Operand&, const Size&, std::optional<int>>(repeat));
  module.def("repeat", nb::overload_cast<const Operand&, const TypeTracer&, std::optional<int>>(repeat));
  module.def("take", take).def("take_along_axis", take_along_axis);
  module.def("nonzero", nonzero).def("lexsort", lexsort).def("isin", isin);
  module.def("unique", [](const Operand& x, std::optional<int> axis, bool equal_nan) {
    const Unique found = unique(x, axis, equal_nan);
    return std::tuple(found.values, found.indices, found.inverse_indices, found.counts);
  });
}

void bind_reductions(nb::module_& module) {
  nb::enum_<QuantileMethod>(module, "QuantileMethod")
      .value("linear", QuantileMethod::linear)
      .value("lower", QuantileMethod::lower)
      .value("higher", QuantileMethod::higher)
      .value("midpoint", QuantileMethod::midpoint)
      .value("nearest", QuantileMethod::nearest);
  module.def("ufunc_accumulate", ufunc_accumulate)
      .def("ufunc_outer", ufunc_outer)
      .def("cov", cov)
      .def("corrcoef", corrcoef);
  module.def("ufunc_reduce", [](std::string_view name, const Operand& x, const OptionalAxes& axes, bool keepdims,
                                std::optional<DType> dtype, const std::optional<TypeTracer>& mask,
                                const std::optional<Operand>& initial) {
    return ufunc_reduce(name, x, to_axes(axes), {.keepdims = keepdims, .dtype = dtype, .where = mask}, initial);
  });
  module.def("quantile",
             [](const Operand& x, const Operand& q, const OptionalAxes& axes, bool keepdims, bool skips_nan,
                QuantileMethod method) { return quantile(x, q, to_axes(axes), {keepdims, skips_nan, method}); });
  module.def("median", [](const Operand& x, const OptionalAxes& axes, bool keepdims, bool skips_nan) {
    return median(x, to_axes(axes), {keepdims, skips_nan});
  });
  module.def("average", [](const Operand& x, const Operand& weights, const OptionalAxes& axes, bool keepdims) {
    return average(x, weights, to_axes(axes), keepdims);
  });
}

void bind_products(nb::module_& module) {
  nb::enum_<Overlap>(module, "Overlap")
      .value("full", Overlap::full)
      .value("same", Overlap::same)
      .value("valid", Overlap::valid);
  module.def("matmul", matmul).def("dot", dot).def("tensordot", tensordot).def("vecdot", vecdot).def("outer", outer);
  module.def("cross", cross).def("einsum", einsum).def("matrix_trace", matrix_trace).def("matrix_norm", matrix_norm);
  module.def("vector_norm", [](const Operand& x, double order, const OptionalAxes& axes, bool keepdims) {
    return vector_norm(x, order, to_axes(axes), keepdims);
  });
  module.def("diff", diff).def("gradient", gradient).def("trapezoid", trapezoid).def("interp", interp);
  module.def("polyval", polyval).def("convolve", convolve).def("correlate", correlate);
}

}  // namespace

void bind_dense(nb::module_& module) {
  bind_arrays(module);
  bind_reductions(module);
  bind_products(module);
}

}  // namespace tracefuse::python
