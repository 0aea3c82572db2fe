#include "tracefuse/runtime/execution.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "cuda/gpu.h"
#include "offsets.h"
#include "tracefuse/runtime/guard_pages.h"

namespace tracefuse::detail {
namespace {

// Has no branch and no 64-bit comparison, so it vectorises for any processor.
template <class Offset>
bool ascends(const Buffer& offsets) {
  const auto at = [bytes = static_cast<const char*>(offsets.data)](std::size_t position) {
    Offset value = 0;
    std::memcpy(&value, bytes + (position * sizeof value), sizeof value);
    return static_cast<std::uint64_t>(value);
  };
  std::uint64_t signs = 0;
  for (std::size_t i = 1, count = offsets.shape[0]; i < count; ++i) signs |= at(i) | (at(i) - at(i - 1));
  return static_cast<std::int64_t>(signs) >= 0;
}

// No kernel need have followed the offsets that a result shares with an argument. The binder has checked their ends.
void check_shared_offsets(const Node& axis, const Buffer& offsets) {
  if (offsets.is_contiguous() && !offsets.swapped) {
    if (offsets.dtype == DType::int64 && ascends<std::int64_t>(offsets)) return;
    if (offsets.dtype == DType::int32 && ascends<std::int32_t>(offsets)) return;
  }
  if (const auto row = first_bad_row(offsets, integer_at(offsets, offsets.count() - 1)))
    axis.fail(ErrorKind::value, fmt::format("offsets decrease or overrun at row {}", *row));
}

// A result's content starts at its first list, so its offsets start at zero.
Buffer from_zero(const Buffer& offsets) {
  const std::int64_t start = integer_at(offsets, 0);
  if (start == 0 && offsets.is_contiguous() && !offsets.swapped) return offsets;
  Buffer result = Buffer::allocate(DType::int64, offsets.shape);
  for (std::int64_t i = 0; i < offsets.shape[0]; ++i)
    static_cast<std::int64_t*>(result.data)[i] = integer_at(offsets, i) - start;
  return result;
}

}  // namespace

NodeId returned_node(const Module& module, const Port& output, NodeId part) {
  return output.type.device().is_host() ? module.storage(part) : part;
}

Execution::Execution(const Module& module, Binding binding) : module_(module), frame_{{}, std::move(binding.sizes)} {
  for (std::size_t input = 0; input < binding.parts.size(); ++input) {
    if (binding.devices[input].is_host()) continue;
    for (const Buffer& part : binding.parts[input]) lent_[binding.devices[input]].push_back(part.owner);
  }
  for (const Port& port : module.outputs) {
    if (!port.target) continue;
    Buffer& argument = binding.parts[*port.target][0];
    written_[*port.target] = argument;
    // As its only owner, the program may update it in place.
    if (Layout::of(argument).is_packed()) argument.owner = std::make_shared<std::shared_ptr<void>>(argument.owner);
  }
  for (std::size_t input = 0; input < binding.parts.size(); ++input) {
    std::vector<Buffer>& values = values_on(binding.devices[input]);
    for (std::size_t part = 0; part < binding.parts[input].size(); ++part)
      values[module.storage(module.inputs[input].parts[part])] = std::move(binding.parts[input][part]);
  }
  if (guard_pages() != GuardPages::none) guard_arguments();
}

void Execution::guard_arguments() {
  std::vector<Buffer>& values = values_on({});
  for (NodeId id = 0; id < module_.size(); ++id) {
    Buffer& argument = values[id];
    if (argument.data == nullptr || is_written(argument)) continue;
    unguarded_[id] = argument;
    const auto [lowest, end] = argument.count() > 0 ? byte_range(argument) : std::pair<std::int64_t, std::int64_t>();
    const std::shared_ptr<void> copy = allocate_guarded(end - lowest);
    std::memcpy(copy.get(), static_cast<const char*>(argument.data) + lowest, end - lowest);
    argument.data = static_cast<char*>(copy.get()) - lowest;
    argument.owner = copy;
  }
}

std::vector<Buffer>& Execution::values_on(Device device) {
  return values_.try_emplace(device, module_.size()).first->second;
}

void Execution::run(const Executable& executable, const Region& region) {
  std::vector<Buffer>& values = values_on(region.device);
  for (const auto& [input, layout] : region.layouts) {
    if (layout.by_value) values[input] = values_on({})[input];
  }
  frame_.values.swap(values);
  executable.run(frame_);
  frame_.values.swap(values);
}

void Execution::run(const Transfer& transfer) {
  values_on(transfer.to)[transfer.node] = transferred(values_on(transfer.from)[transfer.node], transfer.to);
}

bool Execution::run(const Jump& jump) {
  std::vector<Buffer>& values = values_on(jump.device);
  const bool jumps = !jump.condition || item_at(values[*jump.condition], 0).as<bool>() == jump.jumps_if;
  std::vector<Buffer> moved(jump.moves.size());
  std::ranges::transform(jump.moves, moved.begin(), [&](const auto& move) { return values[move.first]; });
  for (std::size_t i = 0; i < moved.size(); ++i) values[jump.moves[i].second] = std::move(moved[i]);
  frame_.interrupts.poll();
  return jumps;
}

bool Execution::is_written(const Buffer& buffer) const {
  return std::ranges::any_of(written_, [&](const auto& each) { return each.second.data == buffer.data; });
}

void Execution::write_arguments() {
  std::vector<std::pair<Buffer, Buffer>> copies;
  for (const Port& port : module_.outputs) {
    if (!port.target) continue;
    const Buffer& argument = written_.at(*port.target);
    const Buffer& value = values_on(argument.device)[port.parts[0]];
    if (value.data == argument.data) continue;
    copies.emplace_back(argument, is_written(value) ? packed_copy(value) : value);
  }
  for (const auto& [to, from] : copies) {
    if (to.device.is_host()) copy_items(to, from);
    else Gpu::of(to.device).copy(to.data, from.data, to.count() * item_size(to.dtype));
  }
}

void Execution::abandon() noexcept {
  for (const auto& [device, owners] : lent_) Gpu::of(device).wait_quietly();
}

std::vector<Array> Execution::finish() {
  for (auto& [node, argument] : unguarded_) values_on({})[node] = std::move(argument);
  std::vector<Array> outputs;
  std::set<const void*> returned;
  std::set<NodeId> checked;
  for (const Port& port : module_.outputs) {
    if (port.target) continue;
    std::vector<Buffer> parts;
    for (const NodeId part : port.parts) {
      const NodeId node = returned_node(module_, port, part);
      Buffer& buffer = parts.emplace_back(values_on(port.type.device())[node]);
      if (module_.type(part).is_axis()) {
        if (node != part && checked.insert(part).second) check_shared_offsets(module_[part], buffer);
        if (node != part) buffer = from_zero(buffer);
        if (!buffer.device.is_host()) buffer.ends = {0, frame_.evaluate(module_.type(part).target)};
        continue;
      }
      // Equal NumPy results are merged in the graph, yet a write to one must not show in the other.
      const bool repeated = !returned.insert(buffer.data).second && module_[part].op != Op::input;
      if ((repeated && port.type.kind() != Kind::awkward) || (buffer.swapped && buffer.shape.empty()) ||
          is_written(buffer))
        buffer = packed_copy(buffer);
    }
    outputs.emplace_back(port.type.map_sizes([&](const Size& size) { return frame_.evaluate(size); }),
                         std::move(parts));
  }
  write_arguments();
  for (auto& [device, owners] : lent_) Gpu::of(device).hold(std::move(owners));
  return outputs;
}

}  // namespace tracefuse::detail
