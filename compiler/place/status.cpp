#include "tracefuse/status.h"

#include <fmt/format.h>

#include <ranges>

#include "../cpu/target.h"
#include "../cuda/nvrtc.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/cuda.h"

namespace tracefuse::detail {
namespace {

BackendStatus cuda_status() {
  std::string compiler;
  try {
    compiler = "NVRTC " + cuda::Nvrtc::get().version();
    return {"cuda", true, fmt::format("{}, with {}", fmt::join(tracefuse::cuda::device_names(), ", "), compiler)};
  } catch (const DeviceError& error) {
    return {"cuda", false, error.what() + (compiler.empty() ? "" : fmt::format(" ({} can still show PTX)", compiler))};
  }
}

BackendStatus plugin_status(const Nplike& nplike) {
  const auto ops = std::views::keys(nplike.manifest().offers);
  for (const std::string& op : ops) {
    const Versions::Found found = registry().versions().find(nplike, op);
    if (const auto* refusal = std::get_if<WillNotHandle>(&found))
      return {nplike.name(), false, fmt::format("{}: {}", op, refusal->reason)};
  }
  return {nplike.name(), true,
          fmt::format("a plug-in that offers {}{}", fmt::join(ops, ", "),
                      nplike.manifest().is_opt_in ? ", when it is asked for" : "")};
}

}  // namespace

std::vector<BackendStatus> backend_statuses() {
  const cpu::Target host = cpu::make_target({}, {}, false);
  std::vector<BackendStatus> all{
      {std::string(default_backend), true, fmt::format("{} with {}-bit vectors", host.processor, host.vector_bits)},
      cuda_status(),
      {std::string(reference_backend), true, "a slow interpreter, for checking"}};
  for (const Nplike* nplike : registry().all()) {
    if (!nplike->manifest().offers.empty()) all.push_back(plugin_status(*nplike));
  }
  return all;
}

}  // namespace tracefuse::detail
