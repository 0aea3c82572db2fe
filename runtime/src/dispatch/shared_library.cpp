// Our side of the C interface in <tracefuse/plugin.h>.

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

#include "../cuda/gpu.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/plugin.h"
#include "tracefuse/runtime/plugins.h"

namespace tracefuse::detail {
namespace {

std::vector<TracefuseArray> describe(const std::vector<Buffer>& buffers) {
  std::vector<TracefuseArray> arrays;
  arrays.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    // The names of dtypes are literals, and so end with a zero.
    const std::string_view dtype = to_string(buffer.dtype);
    arrays.push_back({buffer.data, &dtype.front(), buffer.device.ordinal(),
                      static_cast<std::int32_t>(buffer.shape.size()), buffer.shape.data()});
  }
  return arrays;
}

Refusal invoke(decltype(TracefuseOp::run) function, const OpCall& call, const std::string& backend, void* stream) {
  const std::string op(call.op);
  const std::string parameters(call.parameters);
  const std::vector<TracefuseArray> operands = describe(call.operands);
  const std::vector<TracefuseArray> results = describe(call.results);
  std::array<char, 512> reason{};
  const TracefuseCall described{op.c_str(),      parameters.c_str(), operands.data(),
                                operands.size(), results.data(),     results.size(),
                                stream,          reason.data(),      reason.size() - 1};
  const std::int32_t status = function(&described);
  if (status == tracefuse_done) return std::nullopt;
  const std::string text = reason[0] == '\0' ? "it gives no reason" : reason.data();
  if (status == tracefuse_will_not_handle) return WillNotHandle{text};
  throw ValueError(fmt::format("{}: {} failed: {}", call.place, backend, text));
}

}  // namespace

Implementation load_symbol(const Manifest& manifest, const std::string& symbol) {
  // Never closed: programs call into it for as long as they live.
  void* library = dlopen(manifest.library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw ValueError(dlerror());
  const auto* op = static_cast<const TracefuseOp*>(dlsym(library, symbol.c_str()));
  if (op == nullptr) throw ValueError(fmt::format("{} does not export {}", manifest.library, symbol));
  if (op->version != TRACEFUSE_PLUGIN_VERSION) {
    throw ValueError(
        fmt::format("{} was built for version {} of the plug-in interface, and this tracefuse has version {}",
                    manifest.library, op->version, TRACEFUSE_PLUGIN_VERSION));
  }
  if (op->run == nullptr) throw ValueError(fmt::format("{} has nothing to run", symbol));

  Implementation implementation;
  implementation.run = [op, name = manifest.name](const OpCall& call) {
    if (call.device.is_host()) return invoke(op->run, call, name, nullptr);
    Gpu& gpu = Gpu::of(call.device);
    Refusal refusal;
    gpu.launch_by_library([&] {
      refusal = invoke(op->run, call, name, gpu.stream());
      return !refusal;
    });
    return refusal;
  };
  if (op->accepts != nullptr)
    implementation.accepts = [op, name = manifest.name](const OpCall& call) {
      return invoke(op->accepts, call, name, nullptr);
    };
  return implementation;
}

}  // namespace tracefuse::detail
