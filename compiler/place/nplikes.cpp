#include "tracefuse/nplikes.h"

#include <fmt/core.h>

#include "../cpu/nplike.h"
#include "../cuda/nplike.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/plugins.h"

namespace tracefuse {
namespace detail {
namespace {

class TypeTracerNplike final : public CompilingNplike {
 public:
  TypeTracerNplike()
      : CompilingNplike({.name = std::string(tracer_backend),
                         .primary_types = {"c++:tracefuse::TypeTracer", "~tracefuse:TypeTracer", "numpy:ndarray"},
                         .is_opt_in = true}) {}

  [[nodiscard]] Refusal refusal(const Module& /*module*/, NodeId /*node*/) const override {
    return WillNotHandle{"it has types but no data; read them from the graph"};
  }

  [[nodiscard]] std::unique_ptr<Executable> compile(const Region& /*region*/) const override {
    raise(ErrorKind::internal, "the typetracer nplike was given a node that it declined");
  }
};

Registry* make_registry(std::vector<std::string>& warnings) {
  auto* made = new Registry;
  made->versions().set_symbol_loader(load_symbol);
  // Of those that take a type, the first owns it.
  made->add(make_cpu_nplike());
  made->add(make_cuda_nplike());
  made->add(make_reference_nplike());
  made->add(std::make_shared<TypeTracerNplike>());
  // Other libraries' arrays, which programs view where they are. Awkward too keeps the indices of JAX's in NumPy.
  const std::vector both{Device::Kind::host, Device::Kind::cuda};
  const auto add = [&](Manifest manifest) { made->add(std::make_shared<Nplike>(std::move(manifest))); };
  add({.name = "cupy",
       .primary_types = {"cupy:ndarray", "~cupy:ndarray"},
       .devices = {Device::Kind::cuda},
       .from_dlpack = "cupy:from_dlpack"});
  add({.name = "jax",
       .primary_types = {"~jax:Array", "@jax:Array"},
       .devices = both,
       .index_nplike = "cpu",
       .from_dlpack = "jax.numpy:from_dlpack",
       .is_immutable = true});
  add({.name = "torch",
       .primary_types = {"torch:Tensor", "~torch:Tensor"},
       .devices = both,
       .from_dlpack = "torch:from_dlpack"});
  add({.name = "dlpack", .primary_types = {"@tracefuse._foreign:ForeignArray"}, .devices = both});
  warnings = add_manifests(*made, find_manifests());
  return made;
}

DispatchContext scoped(const Preferences& preferences, const std::shared_ptr<DecisionLog>& log) {
  registry().check_names(preferences);
  return DispatchContext::current().nested(preferences, log);
}

}  // namespace

Registry& registry(const std::function<void(const std::string&)>& warn) {
  std::vector<std::string> warnings;
  // Never destroyed: programs refer to their nplikes for as long as they live.
  static Registry* const instance = make_registry(warnings);
  for (const std::string& warning : warnings) {
    if (warn) warn(warning);
    else instance->warn(warning);
  }
  return *instance;
}

Registry& registry() { return registry(nullptr); }

const std::atomic<const Nplike*>& cached_nplike(const std::type_info& type) { return registry().cached_owner(type); }

const Nplike& find_nplike(const std::type_info& type) {
  if (const Nplike* owner = registry().owner(type)) return *owner;
  if (type == typeid(Array)) throw TypeError("nplike_of takes a raw array, and an Array holds buffers; use backend_of");
  throw TypeError(
      fmt::format("no nplike takes arrays of type {}; add one with register_nplike", ArrayType::of(type).name));
}

Backend common_backend(const std::vector<ArrayType>& types) { return registry().backend(types); }

}  // namespace detail

const Nplike& register_nplike(std::shared_ptr<const Nplike> nplike) {
  return detail::registry().add(std::move(nplike));
}

const Nplike& nplike_of(const Buffer& buffer) {
  static const Nplike& host = detail::registry().named(detail::default_backend);
  static const Nplike& gpu = detail::registry().named("cuda");
  return buffer.device.is_host() ? host : gpu;
}

BackendScope::BackendScope(const Preferences& preferences, bool trace)
    : log_(trace ? std::make_shared<detail::DecisionLog>() : nullptr),
      context_(detail::scoped(preferences, log_)),
      using_(context_) {}

std::vector<Decision> BackendScope::decisions() const {
  if (!log_) throw ValueError("this scope keeps no decisions; make it with trace on");
  return log_->decisions();
}

}  // namespace tracefuse
