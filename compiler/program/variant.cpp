#include "variant.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "../passes/optimize.h"
#include "../passes/updates.h"
#include "../place/offers.h"
#include "call_steps.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/compiling_nplike.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail {
namespace {

constexpr std::array<std::string_view, 8> stages{"graph", "passes", "placed", "loops", "llvm", "asm", "cuda", "ptx"};

// The written arguments that kernels can write as they do the program's own buffers.
std::set<std::size_t> writable_inputs(const Module& module, const Assumptions& assumptions) {
  std::set<std::size_t> writable;
  for (const Port& port : module.outputs) {
    if (!port.target || port.type.form() == Type::Form::number || is_complex(port.type.dtype())) continue;
    std::size_t part = 0;
    for (const Port& input : std::span(module.inputs).first(*port.target)) part += input.parts.size();
    if (assumptions.layouts[part].is_packed()) writable.insert(*port.target);
  }
  return writable;
}

Module follow_arguments(Module module, const Assumptions& assumptions) {
  // Results follow the arguments that turn out to be on a GPU, though their types name none.
  const auto device_of = [](const Port& port) { return port.type.device(); };
  if (!std::ranges::equal(module.inputs, assumptions.devices, {}, device_of)) {
    for (std::size_t i = 0; i < module.inputs.size(); ++i)
      module.inputs[i].type = module.inputs[i].type.on(assumptions.devices[i]);
    locate_outputs(module);
  }
  return module;
}

void refuse_transfers(const Placement& placement) {
  for (const auto& step : placement.steps) {
    if (const auto* placed = std::get_if<PlacedTransfer>(&step); placed != nullptr && !placed->is_explicit) {
      throw ValueError(
          fmt::format("transfers are not allowed, and this program needs to {}. Move the array with "
                      "to_device or to_host",
                      explain(*placement.module, *placed)));
    }
  }
}

}  // namespace

Variant::Variant(const Graph& graph, Assumptions assumptions, const CompileOptions& options, const Tuning& tuning)
    : assumptions_(std::move(assumptions)), fast_math_(options.fast_math) {
  const Candidates candidates(registry(), options.backend, DispatchContext::current());
  offered_ =
      call_offered_ops(follow_arguments(graph.module(), assumptions_), candidates, assumptions_.sizes, declined_);
  const Module optimised = tuning.optimises ? optimize(offered_, assumptions_.sizes, fast_math_) : offered_;
  placement_ = place(own_buffers(optimised, writable_inputs(optimised, assumptions_)), candidates);
  if (!options.allow_transfers) refuse_transfers(placement_);
  find_last_uses(placement_, writable_inputs(graph.module(), assumptions_));
  for (auto& step : placement_.steps) {
    executables_.emplace_back();
    if (auto* placed = std::get_if<PlacedRegion>(&step)) {
      placed->region.layouts = layouts_on(placed->region.device);
      placed->region.fast_math = options.fast_math;
      placed->region.tuning = tuning;
      executables_.back() =
          placed->site.call ? make_call_step(*placed) : as_compiler(placed->site.nplike)->compile(placed->region);
    }
  }
  count(Counter::compiles);
  if (const auto folder = text_from_environment("TRACEFUSE_DUMP")) write_stages(graph, std::string(*folder));
}

std::map<NodeId, Layout> Variant::layouts_on(Device device) const {
  const Module& module = *placement_.module;
  const std::vector<std::optional<Device>> devices = input_devices(module);
  std::map<NodeId, Layout> layouts;
  auto own = assumptions_.layouts.begin();
  for (const Port& port : module.inputs) {
    for (const NodeId part : port.parts) {
      const NodeId input = module.storage(part);
      // A transfer packs what it copies.
      layouts[input] = port.type.device() == device ? *own : Layout{.stored = own->stored, .by_value = !devices[input]};
      ++own;
    }
  }
  return layouts;
}

std::vector<Array> Variant::run(Binding binding) const {
  for (const Decision& decision : declined_) DispatchContext::current().record(decision);
  Execution execution(*placement_.module, std::move(binding));
  try {
    for (std::size_t next = 0; next < executables_.size();) {
      const std::size_t i = next++;
      const auto& step = placement_.steps[i];
      if (executables_[i]) execution.run(*executables_[i], std::get<PlacedRegion>(step).region);
      else if (const auto* moved = std::get_if<PlacedTransfer>(&step)) execution.run(moved->transfer);
      else if (const Jump& jump = std::get<PlacedJump>(step).jump; execution.run(jump)) next = jump.target;
      for (const auto& [node, device] : placement_.released[i]) execution.release(node, device);
    }
    return execution.finish();
  } catch (...) {
    execution.abandon();
    throw;
  }
}

std::optional<PreparedCall> Variant::prepare(Binding binding) const {
  Preparation preparation(*placement_.module, std::move(binding));
  const auto can_add = [&](const auto& executable) { return executable && executable->prepare(preparation); };
  if (!declined_.empty() || !std::ranges::all_of(executables_, can_add)) return std::nullopt;
  return std::move(preparation).finish();
}

std::string Variant::passes_text() const {
  std::string last = to_text(offered_);
  std::string text = "# before the passes:\n" + last;
  optimize(offered_, assumptions_.sizes, fast_math_, [&](const char* pass, const Module& after) {
    if (std::string now = to_text(after); now != last)
      text += fmt::format("\n# after {}:\n{}", pass, last = std::move(now));
  });
  return text;
}

std::optional<std::string> Variant::find_stage(std::string_view stage) const {
  if (stage == "passes") return passes_text();
  if (stage == "placed") return to_text(placement_);
  std::optional<std::string> text = executables_.empty() ? std::optional<std::string>("") : std::nullopt;
  for (const auto& executable : executables_) {
    if (const auto own = executable ? executable->dump(stage) : std::nullopt) text = text.value_or("") + *own;
  }
  return text;
}

std::string Variant::dump(std::string_view stage) const {
  if (std::ranges::count(stages, stage) == 0) {
    throw ValueError(fmt::format("there is no stage '{}'; the stages are {}", stage, fmt::join(stages, ", ")));
  }
  const auto text = find_stage(stage);
  if (!text) throw ValueError(fmt::format("no backend of this program has the stage '{}'", stage));
  return *text;
}

std::string Variant::explain() const {
  std::string text;
  for (const auto& [name, value] : assumptions_.sizes) text += fmt::format("specialised for {} = {}\n", name, value);
  for (const Decision& decision : declined_) text += decision.str() + "\n";
  for (std::size_t i = 0; i < executables_.size(); ++i) {
    const auto& step = placement_.steps[i];
    if (executables_[i]) text += detail::explain(std::get<PlacedRegion>(step)) + executables_[i]->explain();
    else if (const auto* moved = std::get_if<PlacedTransfer>(&step))
      text += detail::explain(*placement_.module, *moved) + "\n";
    else text += detail::explain(*placement_.module, std::get<PlacedJump>(step)) + "\n";
  }
  return text;
}

void Variant::add_to(Outline& outline, const std::string& heading) const {
  add_placement(outline, heading, placement_,
                [&](std::size_t step) { return executables_[step]->listings(outline.has_code); });
}

void Variant::write_stages(const Graph& graph, const std::string& folder) const {
  static std::atomic<int> programs = 0;
  const int number = programs++;
  std::error_code ignored;  // a failure shows when the first file is opened
  std::filesystem::create_directories(folder, ignored);
  for (const std::string_view stage : stages) {
    const auto text = stage == "graph" ? graph.str() : find_stage(stage);
    if (!text) continue;
    const std::string path = fmt::format("{}/{}-{}.{}.txt", folder, getpid(), number, stage);
    if (!(std::ofstream(path) << *text << std::flush))
      throw ValueError(fmt::format("TRACEFUSE_DUMP: cannot write {}", path));
  }
}

}  // namespace tracefuse::detail
