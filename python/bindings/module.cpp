#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <array>
#include <filesystem>

#include "bindings.h"
#include "tracefuse/custom_op.h"
#include "tracefuse/pictures.h"
#include "tracefuse/program.h"
#include "tracefuse/runtime/guard_pages.h"
#include "tracefuse/runtime/interrupts.h"
#include "tracefuse/runtime/preferences.h"
#include "tracefuse/runtime/profile.h"
#include "tracefuse/runtime/stats.h"
#include "tracefuse/stream.h"

namespace tracefuse::python {
namespace {

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object classes = nb::module_::import_("tracefuse._errors").attr("BY_KIND");
    PyErr_SetString(nb::object(classes[static_cast<int>(error.kind())]).ptr(), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

using Outputs = std::optional<std::vector<Array>>;

Outputs run(const Program& program, const nb::list& objects, bool raises) {
  std::vector<Array> arguments;
  arguments.reserve(objects.size());
  for (const nb::handle object : objects) arguments.push_back(to_array(object));
  const Unlocked unlocked;
  return raises ? program.run(arguments) : program.try_run(arguments);
}

Outputs stream(const Program& program, const nb::list& objects, bool raises) {
  const std::vector<Argument> arguments = to_arguments(objects);
  const Unlocked unlocked;
  const auto opened = detail::Stream::open(program, arguments, raises);
  return opened ? Outputs(opened->run()) : std::nullopt;
}

// None where `raises` is off and a guard is false.
nb::object call(const Program& program, const nb::list& objects, bool raises, const detail::DispatchContext& context) {
  static const nb::handle lazy_class = nb::type<LazyArray>();
  bool has_lazy = false;
  for (const nb::handle object : objects) has_lazy = has_lazy || object.type().is(lazy_class);
  const detail::UsingContext using_context(context);
  const Outputs outputs = (has_lazy ? stream : run)(program, objects, raises);
  if (!outputs) return nb::none();
  nb::list results;
  for (const Array& output : *outputs) results.append(from_array(output));
  return results;
}

// Lets Ctrl-C stop a long call. Python handles signals on no other thread.
void check_signals() {
  if (!is_main_thread()) return;
  const Locked lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_types(nb::module_& module) {
  nb::enum_<Kind>(module, "Kind")
      .value("numpy", Kind::numpy)
      .value("awkward", Kind::awkward)
      .value("python", Kind::python);

  static constexpr std::array forms{"number", "regular", "var", "option", "record", "opaque"};
  nb::class_<Type>(module, "Type", "The type of an array, as Awkward writes it: n * var * {pt: float32}.")
      .def(nb::init<std::string_view>(), nb::arg("text"))
      .def("__str__", &Type::str)
      .def("__repr__", [](const Type& self) { return nb::str("Type({!r})").format(self.declaration()); })
      .def(
          "__eq__", [](const Type& self, const Type& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Type& self) { return std::hash<std::string>()(self.declaration()) >> 1U; })
      .def("__reduce__",
           [](const Type& self) { return nb::make_tuple(nb::type<Type>(), nb::make_tuple(self.declaration())); })
      .def_prop_ro("device", [](const Type& self) { return self.device().str(); })
      .def_prop_ro("_form", [](const Type& self) { return forms.at(static_cast<std::size_t>(self.form())); })
      .def_prop_ro("_size", [](const Type& self) { return self.size().constant_term(); })
      .def_prop_ro("_shape",
                   [](const Type& self) {
                     nb::list sizes;
                     for (const Size& size : self.shape()) sizes.append(size.constant());
                     return nb::tuple(sizes);
                   })
      .def_prop_ro("_parts", detail::count_parts)
      .def_prop_ro("_kind", &Type::kind)
      .def_prop_ro("_dtype", [](const Type& self) { return to_string(self.dtype()); })
      .def_prop_ro("_contents", &Type::contents, nb::rv_policy::copy)
      .def_prop_ro("_fields", &Type::fields)
      .def_prop_ro("_name", &Type::name);
}

void bind_profiles(nb::module_& module) {
  nb::class_<KernelTiming>(module, "KernelTiming", "All runs of one kernel in a Profile.")
      .def_ro("work", &KernelTiming::work)
      .def_ro("symbol", &KernelTiming::symbol)
      .def_ro("device", &KernelTiming::device)
      .def_ro("calls", &KernelTiming::calls)
      .def_ro("seconds", &KernelTiming::seconds)
      .def_ro("bytes", &KernelTiming::bytes)
      .def_prop_ro("bytes_per_second", &KernelTiming::bytes_per_second)
      .def("__repr__", [](const KernelTiming& self) {
        return nb::str("<KernelTiming {!r}: {} calls, {:.3g} s>").format(self.work, self.calls, self.seconds);
      });
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def("stop", &Profile::stop)
      .def("timings", &Profile::timings)
      .def("text", &Profile::str);
}

void bind_tuning(nb::module_& module) {
  using detail::Tuning;
  nb::class_<Tuning>(module, "Tuning")
      .def(nb::init<>())
      .def_rw("block_work", &Tuning::block_work)
      .def_rw("longest_made_list", &Tuning::longest_made_list)
      .def_rw("streamed_bytes", &Tuning::streamed_bytes)
      .def_rw("counted_bytes", &Tuning::counted_bytes)
      .def_rw("processor", &Tuning::processor)
      .def_rw("optimises", &Tuning::optimises)
      .def_rw("fuses", &Tuning::fuses)
      .def_rw("most_threads", &Tuning::most_threads);
  nb::enum_<detail::GuardPages>(module, "GuardPages")
      .value("none", detail::GuardPages::none)
      .value("before", detail::GuardPages::before)
      .value("after", detail::GuardPages::after);
  module.def("set_guard_pages", [](detail::GuardPages side) { detail::set_guard_pages(side); });
}

void bind_programs(nb::module_& module) {
  nb::class_<Graph>(module, "Graph")
      .def_prop_ro("input_types", &Graph::input_types)
      .def_prop_ro("output_types", &Graph::output_types)
      .def_prop_ro("arguments", [](const Graph& self) { return from_nesting(self.module().arguments); })
      .def_prop_ro("returns", [](const Graph& self) { return from_nesting(self.module().returns); })
      .def_prop_ro("input_names",
                   [](const Graph& self) {
                     nb::list names;
                     for (const detail::Port& port : self.module().inputs) names.append(port.name);
                     return names;
                   })
      .def_prop_ro("written_inputs",
                   [](const Graph& self) {
                     nb::list positions;
                     for (const detail::Port& port : self.module().outputs) {
                       if (port.target) positions.append(*port.target);
                     }
                     return positions;
                   })
      .def_prop_ro("callees",
                   [](const Graph& self) {
                     nb::list names;
                     for (detail::NodeId id = 0; id < self.module().size(); ++id) {
                       if (self.module()[id].callee) names.append(self.module()[id].callee->name);
                     }
                     return names;
                   })
      .def("with_callees", detail::with_callees)
      .def("needed_columns", &Graph::needed_columns)
      .def("to_dot", nb::overload_cast<const Graph&>(to_dot))
      .def("to_svg", nb::overload_cast<const Graph&>(to_svg))
      .def("text", &Graph::str);

  const nb::call_guard<Unlocked> unlocked;
  nb::class_<Program>(module, "Program")
      .def("call", call)
      .def("dump", &Program::dump, unlocked)
      .def("explain", &Program::explain, unlocked)
      .def("report", &Program::report, nb::arg(), nb::arg().none(), unlocked)
      .def("to_dot", nb::overload_cast<const Program&>(to_dot), unlocked)
      .def("to_svg", nb::overload_cast<const Program&>(to_svg), unlocked);

  module.def("parse", parse);
  module.def(
      "compile",
      [](const Graph& graph, const std::optional<std::string>& backend, bool fast_math, bool allow_transfers,
         bool lazily, const detail::DispatchContext& context, const detail::Tuning& tuning) {
        const detail::UsingContext using_context(context);
        const CompileOptions options{backend, fast_math, allow_transfers};
        return lazily ? Program(graph, options, tuning) : compile(graph, options, tuning);
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), unlocked);
  module.def("stats", stats);
  module.def("may_overlap", [](nb::handle a, nb::handle b) {
    return detail::may_overlap(to_array(a).parts()[0], to_array(b).parts()[0]);
  });
}

}  // namespace
}  // namespace tracefuse::python

NB_MODULE(_core, module) {
  // Programs that a global still holds at exit are no leak worth a warning.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(tracefuse::python::translate);
  tracefuse::detail::set_interrupt_check(tracefuse::python::check_signals);
  module.attr("version") = TRACEFUSE_VERSION;
  tracefuse::python::bind_types(module);
  tracefuse::python::bind_devices(module);
  tracefuse::python::bind_dispatch(module);
  tracefuse::python::bind_lazy(module);
  tracefuse::python::bind_tuning(module);
  tracefuse::python::bind_programs(module);
  tracefuse::python::bind_profiles(module);
  tracefuse::python::bind_repeats(module);
  tracefuse::python::bind_tracing(module);
}
