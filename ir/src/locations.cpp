// Where a graph's values live, as far as its types and its own transfers say.

#include <algorithm>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

// An array made from no data goes with the input that gives it its size.
Device device_of_sizes(const Module& module, const Type& type) {
  const std::vector<std::string> names = type.symbols();
  for (const Port& input : module.inputs) {
    const std::vector<std::string> given = input.type.symbols();
    if (std::ranges::find_first_of(names, given) != names.end()) return input.type.device();
  }
  return {};
}

}  // namespace

std::optional<Device> prevailing_device(const std::vector<std::optional<Device>>& devices,
                                        std::span<const NodeId> nodes) {
  std::optional<Device> found;
  for (const NodeId id : nodes) {
    if (devices[id] && (!found || found->is_host())) found = devices[id];
  }
  return found;
}

std::vector<std::optional<Device>> input_devices(const Module& module) {
  std::vector<std::optional<Device>> devices(module.size());
  for (const Port& port : module.inputs) {
    const bool fits_a_word = port.type.form() == Type::Form::number && !is_complex(port.type.dtype());
    if (port.type.device().is_host() && fits_a_word) continue;
    for (const NodeId part : port.parts) devices[module.storage(part)] = port.type.device();
  }
  return devices;
}

std::vector<std::optional<Device>> node_devices(const Module& module) {
  std::vector<std::optional<Device>> devices = input_devices(module);
  for (NodeId id = 0; id < module.size(); ++id) {
    if (module[id].op == Op::transfer) devices[id] = module[id].device;
    else if (module[id].op != Op::input) devices[id] = prevailing_device(devices, module[id].operands);
  }
  return devices;
}

void locate_outputs(Module& module) {
  const std::vector<std::optional<Device>> devices = node_devices(module);
  for (Port& port : module.outputs) {
    if (port.type.kind() == Kind::python) continue;
    const auto device =
        port.target ? module.inputs[*port.target].type.device() : prevailing_device(devices, port.parts);
    port.type = port.type.on(device ? *device : device_of_sizes(module, port.type));
  }
}

}  // namespace tracefuse::detail
