#include "tracefuse/runtime/prepared_call.h"

#include <algorithm>
#include <array>

#include "blocks.h"
#include "divide_up.h"
#include "memory_pool.h"
#include "plan_buffers.h"
#include "scratch.h"
#include "stopwatch.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail {
namespace {

// So that a launch's arguments fit on the stack.
constexpr std::size_t most_words = 128;
constexpr std::size_t most_pointers = 64;
// With more, the usual way costs next to nothing beside the work, and lets other threads run.
constexpr std::size_t most_launches = 64;
constexpr std::int64_t cache_line = 64;

}  // namespace

bool PreparedCall::run(std::span<void* const> arrays) const {
  if (is_profiling()) return false;
  const std::shared_ptr<void> temporaries = temporary_bytes_ > 0 ? allocate_bytes(temporary_bytes_) : nullptr;
  const auto address = [&](const Place& place) -> void* {
    if (place.kind == Place::Kind::array) return arrays[place.number];
    return place.kind == Place::Kind::constant ? place.constant : static_cast<char*>(temporaries.get()) + place.number;
  };
  Scratch& scratch = Scratch::of_this_thread();
  std::array<std::int64_t, most_words> words;
  std::array<void*, most_pointers> pointers;
  for (const Launch& launch : launches_) {
    std::ranges::copy(launch.words, words.begin());
    std::ranges::transform(launch.pointers, pointers.begin(), address);
    for (const HostKernel kernel : {launch.kernels.block, launch.kernels.merge}) {
      if (kernel != nullptr && kernel(words.data(), pointers.data(), &scratch, Scratch::reserve) != 0) return false;
    }
  }
  count(Counter::kernel_launches, std::ssize(launches_));
  return true;
}

Preparation::Preparation(const Module& module, Binding binding)
    : module_(module), frame_{std::vector<Buffer>(module.size()), std::move(binding.sizes)} {
  for (std::size_t input = 0; input < module.inputs.size(); ++input) {
    const NodeId node = module.inputs[input].parts.at(0);
    frame_.values[node] = std::move(binding.parts[input].at(0));
    slots_[node] = memories_.size();
    memories_.push_back({{PreparedCall::Place::Kind::array, static_cast<std::int64_t>(input)}});
  }
}

void Preparation::add_constant(NodeId node, const Buffer& buffer) {
  slots_[node] = memories_.size();
  memories_.push_back({{PreparedCall::Place::Kind::constant, 0, buffer.data}});
}

std::size_t Preparation::add_temporary(DType dtype, const Size& count) {
  memories_.push_back({.place = {}, .bytes = frame_.evaluate(count * item_size(dtype))});
  return memories_.size() - 1;
}

bool Preparation::add_pipeline(const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning) {
  const auto depends_on_data = [](const Span& span) {
    return span.kind == Span::Kind::listed || span.kind == Span::Kind::made;
  };
  if (plan.routine || plan.overwrite || !plan.columns.empty() || kernels.pieces != nullptr ||
      std::ranges::any_of(plan.spans, depends_on_data))
    return false;
  const Blocks blocks(module_, plan, frame_, tuning.block_work);
  std::vector<std::int64_t> words = first_words(plan, frame_, 1);
  if (blocks.count() > 1 || blocks.work() > static_cast<double>(tuning.block_work) || words.size() > most_words ||
      plan.pointers.size() > most_pointers || call_.launches_.size() == most_launches)
    return false;
  words[Word::row_end] = blocks.first_row(1);
  words[Word::task_is_fresh] = 1;
  call_.launches_.push_back({kernels, std::move(words), {}});

  for (const NodeId node : plan.results)
    slots_[node] = add_temporary(module_.type(node).dtype, product(module_.type(node).shape));
  const std::size_t first_partial = memories_.size();
  for (const Partial& partial : plan.partials) add_temporary(partial.dtype, partial.count);
  std::vector<std::size_t>& slots = launch_slots_.emplace_back();
  for (const Pointer& pointer : plan.pointers)
    slots.push_back(pointer.is_partial ? first_partial + pointer.number : slots_.at(pointer.number));
  return true;
}

std::optional<PreparedCall> Preparation::finish() && {
  using Where = PreparedCall::Place::Kind;
  if (module_.inputs.size() + module_.outputs.size() > PreparedCall::most_arrays) return std::nullopt;
  for (const Port& port : module_.outputs) {
    if (port.target || port.type.kind() != Kind::numpy || !port.type.device().is_host()) return std::nullopt;
    PreparedCall::Place& place = memories_[slots_.at(port.parts[0])].place;
    if (place.kind != Where::temporary) return std::nullopt;
    place = {Where::array, std::ssize(module_.inputs) + std::ssize(call_.results_)};
    call_.results_.push_back({port.type.dtype(), frame_.evaluate(port.type.shape())});
  }
  for (auto& [place, bytes] : memories_) {
    if (place.kind != Where::temporary) continue;
    place.number = call_.temporary_bytes_;
    call_.temporary_bytes_ += divide_up(bytes + 1, cache_line) * cache_line;
  }
  for (std::size_t launch = 0; launch < launch_slots_.size(); ++launch) {
    for (const std::size_t slot : launch_slots_[launch])
      call_.launches_[launch].pointers.push_back(memories_[slot].place);
  }
  return std::move(call_);
}

}  // namespace tracefuse::detail
