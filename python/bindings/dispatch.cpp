// The registry and the rules of dispatch. Python describes its classes, and wraps its functions as versions of ops.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include <algorithm>

#include "bindings.h"
#include "tracefuse/custom_op.h"
#include "tracefuse/nplikes.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/dispatch.h"
#include "tracefuse/runtime/plugins.h"

namespace tracefuse::python {
namespace {

using detail::ArrayType;
using detail::Candidate;
using detail::DispatchContext;
using detail::registry;
using Names = std::vector<std::string>;

// The registry is never destroyed, and so neither is what it refers to.
nb::handle kept(nb::handle object) { return object.inc_ref(); }

// The name of a file need not be UTF-8.
nb::object to_text(const std::string& message) {
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
}

Refusal to_refusal(nb::handle reason) {
  return nb::isinstance<nb::str>(reason) ? Refusal(WillNotHandle{nb::cast<std::string>(reason)}) : std::nullopt;
}

Refusal run_version(nb::handle version, OpCall& call) {
  const Locked lock;
  nb::list operands;
  for (const Buffer& operand : call.operands)
    operands.append(operand.device.is_host() ? view_as_numpy(operand) : nb::cast(Array(operand)));
  const nb::object results = call_python(version.attr("run"), operands, call.parameters, call.is_callers, call.place);
  if (Refusal refusal = to_refusal(results)) return refusal;
  call.results.clear();
  // Python may keep what it returns.
  for (const nb::handle result : results) call.results.emplace_back(to_array(result).parts().at(0)).is_read_only = true;
  return std::nullopt;
}

Refusal ask_version(nb::handle version, const OpCall& call) {
  const Locked lock;
  nb::list operands;
  for (const Buffer& operand : call.operands) operands.append(nb::make_tuple(operand.shape, to_string(operand.dtype)));
  return to_refusal(call_python(version.attr("accepts"), operands, call.parameters));
}

Implementation to_implementation(nb::handle version) {
  Implementation implementation{[version](OpCall& call) { return run_version(version, call); }};
  if (nb::cast<bool>(version.attr("can_decline_early")))
    implementation.accepts = [version](const OpCall& call) { return ask_version(version, call); };
  implementation.foreign_function = kept(version).ptr();
  return implementation;
}

// Gives the warnings about the search path.
nb::list open_registry(nb::handle load, nb::handle warn, nb::handle changed) {
  nb::list warnings;
  detail::Registry& opened = registry([&](const std::string& warning) { warnings.append(to_text(warning)); });
  opened.versions().set_python_loader([load = kept(load)](const Manifest& /*manifest*/, const std::string& target) {
    const Locked lock;
    const nb::object version = call_python(load, target);
    if (const Refusal failure = to_refusal(version)) throw ValueError(failure->reason);
    return to_implementation(version);
  });
  const auto pass_on_warning = [warn = kept(warn)](const std::string& message) {
    const Locked lock;
    call_python(warn, to_text(message));
  };
  const auto pass_on_change = [changed = kept(changed)] {
    const Locked lock;
    call_python(changed);
  };
  opened.set_hooks({pass_on_warning, pass_on_change});
  return warnings;
}

std::vector<Device::Kind> to_kinds(const Names& devices) {
  std::vector<Device::Kind> kinds(devices.size());
  std::ranges::transform(devices, kinds.begin(), [](const std::string& name) { return Device(name).kind(); });
  return kinds;
}

// A string among the offers names what to load, and all else is a version.
const Nplike& add_nplike(std::string name, Names primary, Names secondary, Names before, Names after, bool is_opt_in,
                         const Names& devices, std::string index_nplike, std::string from_dlpack, bool is_immutable,
                         const nb::dict& offers) {
  Manifest manifest{std::move(name),        std::move(primary), std::move(secondary), std::move(before),
                    std::move(after),       is_opt_in,          to_kinds(devices),    std::move(index_nplike),
                    std::move(from_dlpack), is_immutable};
  Implementations implementations;
  for (const auto& [op, version] : offers) {
    if (nb::isinstance<nb::str>(version)) manifest.offers[nb::cast<std::string>(op)] = nb::cast<std::string>(version);
    else implementations[nb::cast<std::string>(op)] = to_implementation(version);
  }
  return register_nplike(std::move(manifest), std::move(implementations));
}

Names named_classes() {
  Names names;
  for (const Nplike* nplike : registry().all()) {
    for (const Names* types : {&nplike->manifest().primary_types, &nplike->manifest().secondary_types}) {
      for (const std::string& type : *types) names.emplace_back(detail::class_in(type));
    }
  }
  return names;
}

/// Whom to ask for the eager calls of one function on one set of types.
class Ranking {
 public:
  Ranking(std::string op, const std::vector<ArrayType>& types, const DispatchContext& context)
      : op_(std::move(op)), candidates_(find_candidates(registry(), op_, context.preferences)) {
    candidates_ = rank(registry(), std::move(candidates_), {types}, context.preferences);
    limit_fallback(candidates_, context.preferences);
  }

  /// Whether the preferences leave the function's own body to be asked.
  [[nodiscard]] bool allows_body() const {
    return std::ranges::any_of(candidates_, [](const Candidate& each) {
      return each.nplike->name() == detail::default_backend && !each.outcome;
    });
  }

  /// `attempt` gets a back end's name, and its version if that is in Python. It gives a reason, or None.
  void dispatch(nb::handle attempt, const DispatchContext& context) const {
    Decision decision{std::string(detail::offered_name(op_))};
    const auto ask = [&](const Candidate& candidate) {
      return with_implementation(registry(), candidate, op_, [&](const Implementation& implementation) {
        const nb::handle version(static_cast<PyObject*>(implementation.foreign_function));
        return to_refusal(attempt(candidate.nplike->name(), version ? version : nb::none()));
      });
    };
    detail::dispatch(candidates_, ask, context, decision);
  }

 private:
  std::string op_;
  std::vector<Candidate> candidates_;
};

void bind_public_classes(nb::module_& module) {
  nb::class_<Nplike>(module, "Nplike", "A family of array types, and the back end that computes on them.")
      .def_prop_ro("name", &Nplike::name)
      .def_prop_ro("primary_types", [](const Nplike& self) { return self.manifest().primary_types; })
      .def_prop_ro("secondary_types", [](const Nplike& self) { return self.manifest().secondary_types; })
      .def_prop_ro("_from_dlpack", [](const Nplike& self) { return self.manifest().from_dlpack; })
      .def_prop_ro("_is_immutable", [](const Nplike& self) { return self.manifest().is_immutable; })
      .def("__repr__", [](const Nplike& self) { return "<Nplike " + self.name() + ">"; })
      .def("__hash__", [](const Nplike& self) { return std::hash<std::string>()(self.name()) >> 1U; })
      .def("__eq__", [](const Nplike& self, const Nplike& other) { return &self == &other; }, nb::is_operator());

  nb::class_<Outcome>(module, "Outcome", "What became of one candidate.")
      .def_ro("backend", &Outcome::backend)
      .def_prop_ro("verdict", &Outcome::verdict_name)
      .def_ro("reason", &Outcome::reason)
      .def("__str__", &Outcome::str)
      .def("__repr__", [](const Outcome& self) { return "<Outcome " + self.str() + ">"; });

  nb::class_<Decision>(module, "Decision", "One choice of a back end, with every candidate.")
      .def_ro("subject", &Decision::subject)
      .def_ro("outcomes", &Decision::outcomes)
      .def("__str__", &Decision::str)
      .def("__repr__", [](const Decision& self) { return "<Decision " + self.str() + ">"; });
}

void bind_context(nb::module_& module) {
  nb::class_<DispatchContext>(module, "DispatchContext")
      .def_static("of_environment", [] { return DispatchContext::of_environment(); })
      .def(
          "nested",
          [](const DispatchContext& self, Names prioritize, Names block, std::optional<bool> fallback,
             const std::shared_ptr<detail::DecisionLog>& log) {
            const Preferences inner{std::move(prioritize), std::move(block), fallback};
            registry().check_names(inner);
            return self.nested(inner, log);
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("for_callers",
           [](DispatchContext self, ArrayType type, const Names& devices, std::vector<std::size_t> inputs) {
             self.callers_type = std::make_shared<detail::CallersType>(
                 detail::CallersType{std::move(type), to_kinds(devices), std::move(inputs)});
             return self;
           });
  nb::class_<detail::DecisionLog>(module, "DecisionLog")
      .def(nb::init<>())
      .def("decisions", &detail::DecisionLog::decisions);
}

}  // namespace

void bind_dispatch(nb::module_& module) {
  constexpr auto by_reference = nb::rv_policy::reference;
  bind_public_classes(module);
  bind_context(module);
  nb::class_<ArrayType>(module, "ArrayType")
      .def("__init__",
           [](ArrayType* self, std::string name, const std::map<std::string, int>& distances) {
             new (self) ArrayType{std::move(name), {distances.begin(), distances.end()}};
           })
      .def_ro_static("abstract", &ArrayType::abstract);
  nb::class_<Ranking>(module, "Ranking")
      .def(nb::init<std::string, const std::vector<ArrayType>&, const DispatchContext&>())
      .def_prop_ro("allows_body", &Ranking::allows_body)
      .def("dispatch", &Ranking::dispatch);

  module.def("open_registry", open_registry);
  module.def("add_manifests", [](const Names& paths) { return add_manifests(registry(), paths); });
  module.def(
      "add_manifest", [](const std::string& path) { return &register_nplike(read_manifest(path)); }, by_reference);
  module.def("add_nplike", add_nplike, by_reference);
  module.def("nplikes", [] { return registry().all(); }, by_reference);
  module.def("named_classes", named_classes);
  module.def("generation", [] { return registry().generation(); });
  module.def("owner", [](const ArrayType& type) { return registry().owner(type); }, by_reference);
  module.def(
      "backend",
      [](const std::vector<ArrayType>& types) {
        const Backend found = registry().backend(types);
        return std::pair(&found.nplike, &found.index_nplike);
      },
      by_reference);
  module.def("define_op", [](const std::string& name, nb::handle version, Names types) {
    Implementation body = to_implementation(version);
    body.primary_types = std::move(types);
    return registry().define(name, std::move(body));
  });
  module.def("implement", [](const std::string& op, std::string_view backend, nb::handle version) {
    registry().implement(op, backend, to_implementation(version));
  });
  module.def("record_call", [](const std::string& op, const std::vector<TypeTracer>& operands, std::string parameters,
                               const std::vector<Type>& results, std::vector<std::int64_t> ignored) {
    return detail::record_call(op, {operands.begin(), operands.end()}, std::move(parameters), results,
                               std::move(ignored));
  });
}

}  // namespace tracefuse::python
