#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>

#include <bit>

#include "bindings.h"
#include "tracefuse/tracefuse.h"

namespace tracefuse::python {
namespace {

using Names = std::vector<std::string>;

std::vector<Operand> to_operands(nb::handle objects) {
  std::vector<Operand> operands;
  for (const nb::handle object : objects) {
    if (nb::isinstance<TypeTracer>(object)) operands.emplace_back(nb::cast<TypeTracer>(object));
    else operands.emplace_back(to_scalar(object));
  }
  return operands;
}

Key to_key(nb::handle object) {
  if (object.is_none()) return new_axis;
  if (object.is(nb::ellipsis())) return ellipsis;
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<TypeTracer>(object)) return nb::cast<TypeTracer>(object);
  if (nb::isinstance<Slice>(object)) return nb::cast<Slice>(object);
  if (nb::isinstance<nb::list>(object)) return Fields{nb::cast<Names>(object)};
  return nb::cast<Size>(object);
}

std::vector<Key> to_keys(const nb::list& items) {
  std::vector<Key> keys;
  for (const nb::handle item : items) keys.push_back(to_key(item));
  return keys;
}

Input to_input(std::string name, nb::handle type_or_example) {
  if (nb::isinstance<Type>(type_or_example)) return {std::move(name), nb::cast<Type>(type_or_example)};
  if (nb::isinstance<LazyArray>(type_or_example))
    return Input::like(nb::cast<const LazyArray&>(type_or_example), std::move(name));
  return Input::like(to_array(type_or_example), std::move(name));
}

// Each input is a name, and a type or an example.
void start_trace(Trace* trace, const nb::list& inputs, const nb::callable& locate) {
  std::vector<Input> converted;
  for (const nb::handle input : inputs) converted.push_back(to_input(nb::cast<std::string>(input[0]), input[1]));
  // A handle, because the function lives as long as its module.
  new (trace) Trace(converted, [function = nb::handle(locate)] {
    const nb::object place = call_python(function);
    return detail::Origin{
        nb::cast<std::string>(place[0]), nb::cast<int>(place[1]), {}, nb::cast<std::string>(place[2])};
  });
}

void bind_classes(nb::module_& module) {
  nb::class_<Size>(module, "Size")
      .def(nb::init<std::int64_t>())
      .def("__eq__", [](const Size& a, const Size& b) { return a == b; })
      .def("__add__", [](const Size& a, const Size& b) { return a + b; })
      .def("__sub__", [](const Size& a, const Size& b) { return a - b; })
      .def("__mul__", [](const Size& a, const Size& b) { return a * b; })
      .def("__floordiv__", &Size::floor_divide)
      .def_static("max", &Size::max)
      .def_static("min", &Size::min)
      .def_prop_ro("constant", &Size::constant);

  nb::class_<Slice>(module, "Slice")
      .def(nb::init<std::optional<Size>, std::optional<Size>, std::int64_t>(), nb::arg().none(), nb::arg().none(),
           nb::arg());

  nb::class_<TypeTracer>(module, "Tracer")
      .def_prop_ro("type", &TypeTracer::type)
      .def_prop_ro("shape", &TypeTracer::shape)
      .def_prop_ro("ndim", &TypeTracer::ndim)
      .def_prop_ro("fields", &TypeTracer::fields)
      .def_prop_ro("record_name", &TypeTracer::record_name)
      .def_prop_ro("kind", &TypeTracer::kind)
      .def_prop_ro("dtype", [](const TypeTracer& self) { return to_string(self.dtype()); })
      .def_prop_ro("variable",
                   [](const TypeTracer& self) { return std::bit_cast<std::uintptr_t>(detail::variable_of(self)); })
      .def_prop_ro("is_written", detail::is_written)
      .def_prop_ro("may_be_copy", detail::may_be_copy)
      .def_prop_ro("sources", detail::data_sources)
      .def("graph_so_far", detail::graph_so_far)
      .def("index", [](const TypeTracer& self, const nb::list& items) { return self.index(to_keys(items)); })
      .def("assign", [](const TypeTracer& self, const nb::list& items,
                        const TypeTracer& values) { assign(self, to_keys(items), values); })
      .def("ufunc_at", [](const TypeTracer& self, std::string_view name, const nb::list& items,
                          const TypeTracer& values) { ufunc_at(name, self, to_keys(items), values); });
  nb::class_<Operand>(module, "Operand").def(nb::init_implicit<TypeTracer>());
  nb::class_<Trace>(module, "Trace")
      .def("__init__", start_trace)
      .def_prop_ro("inputs", &Trace::inputs, nb::rv_policy::copy)
      .def("add_input", [](Trace& self, std::string name,
                           nb::handle example) { return self.add_input(to_input(std::move(name), example)); })
      .def("constant", [](const Trace& self, nb::handle values) { return self.constant(to_array(values)); })
      .def("finish", [](Trace& self, const std::vector<TypeTracer>& outputs, nb::handle arguments, nb::handle returns) {
        return self.finish(outputs, to_nesting(arguments), to_nesting(returns));
      });
}

void bind_numeric(nb::module_& module) {
  module.def("ufunc",
             [](std::string_view name, const nb::list& operands) { return ufunc(name, to_operands(operands)); });
  module.def("ufunc_names", ufunc_names);
  module.def("where", [](const nb::list& objects) {
    const std::vector<Operand> operands = to_operands(objects);
    return where(operands.at(0), operands.at(1), operands.at(2));
  });
  module.def("astype", astype);
  module.def("full_like", full_like);
  module.def("round", [](const TypeTracer& x, int decimals) { return round(x, decimals); });
  module.def("reduce", [](std::string_view name, const TypeTracer& x, const OptionalAxes& axes, bool keepdims,
                          std::optional<bool> mask_identity, double ddof, std::optional<DType> dtype,
                          const std::optional<TypeTracer>& weight, const std::optional<nb::object>& initial,
                          const std::optional<TypeTracer>& mask) {
    return reduce(name, x, to_axes(axes),
                  {keepdims, mask_identity, ddof, dtype, weight,
                   initial ? std::optional(to_scalar(*initial)) : std::nullopt, mask});
  });
  module.def("cond", cond);
  module.def("while_loop", while_loop);
  module.def("fori_loop", fori_loop);
  module.def("checked_number", detail::checked_number);
  module.def("nan_to_num", nan_to_num);
  module.def("isclose", isclose);
  module.def("cumsum", cumsum);
  module.def("guarded_value",
             [](const TypeTracer& x, std::string_view purpose) { return from_scalar(guarded_value(x, purpose)); });
  module.def("example_value", [](const TypeTracer& x) { return from_scalar(detail::example_value(x)); });
  module.def("has_example_value", has_example_value);
  module.def("as_python_scalar", [](const TypeTracer& x) { return detail::as_python_scalar(x); });
  module.def("size_as_scalar",
             [](const Size& size, const TypeTracer& member) { return detail::as_python_scalar(size, member); });
}

// Edges, or a count and a range that may be None.
Bins to_bins(nb::handle bins) {
  if (nb::isinstance<TypeTracer>(bins)) return nb::cast<TypeTracer>(bins);
  EqualBins equal{nb::cast<Size>(bins[0])};
  if (!bins[1].is_none()) equal.range.emplace(nb::cast<TypeTracer>(bins[1][0]), nb::cast<TypeTracer>(bins[1][1]));
  return equal;
}

void bind_shapes_and_bins(nb::module_& module) {
  module.def("transpose", transpose);
  module.def("reshape", reshape);
  module.def("broadcast_to", broadcast_to);
  module.def("move_tracer",
             [](const TypeTracer& x, Device device) { return device.is_host() ? to_host(x) : to_device(x, device); });
  module.def("histogram", [](const std::vector<TypeTracer>& values, const nb::list& bins,
                             const std::optional<TypeTracer>& weights, bool density) {
    Histogram made = values.size() == 1 ? histogram(values[0], to_bins(bins[0]), {weights, density})
                                        : histogram2d(values.at(0), values.at(1), to_bins(bins[0]), to_bins(bins[1]),
                                                      {weights, density});
    made.edges.insert(made.edges.begin(), made.counts);
    return made.edges;
  });
  module.def("bincount", bincount);
  module.def("searchsorted", searchsorted);
  module.def("digitize", digitize);
}

}  // namespace

void bind_tracing(nb::module_& module) {
  bind_classes(module);
  bind_numeric(module);
  bind_shapes_and_bins(module);
  nb::module_ dense = module.def_submodule("dense");
  bind_dense(dense);
  bind_awkward(module);
}

}  // namespace tracefuse::python
