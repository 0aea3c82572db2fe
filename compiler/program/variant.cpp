#include "variant.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "../passes/optimize.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail {
namespace {

constexpr std::array<std::string_view, 5> stages{"graph", "placed", "loops", "llvm", "asm"};

std::string reason_for(const Choice& choice) {
  return choice.nplike->name() +
         (choice.refusals.empty() ? "" : fmt::format(" ({})", fmt::join(choice.refusals, "; ")));
}

}  // namespace

Variant::Variant(const Graph& graph, Assumptions assumptions, const CompileOptions& options, const Tuning& tuning)
    : assumptions_(std::move(assumptions)),
      module_(std::make_shared<const Module>(
          tuning.optimises ? optimize(graph.module(), assumptions_.sizes, options.fast_math) : graph.module())),
      placement_(place(module_, registry().candidates(options.backend))) {
  std::map<NodeId, Layout> layouts;
  auto layout = assumptions_.layouts.begin();
  for (const Port& port : module_->inputs) {
    for (const NodeId part : port.parts) layouts[module_->storage(part)] = *layout++;
  }
  for (auto& [nplike, region] : placement_.regions) {
    region.layouts = layouts;
    region.fast_math = options.fast_math;
    region.tuning = tuning;
    executables_.push_back(nplike->compile(region));
  }
  count(Counter::compiles);
  if (const char* folder = std::getenv("TRACEFUSE_DUMP"); folder != nullptr && *folder != '\0')
    write_stages(graph, folder);
}

std::vector<Array> Variant::run(Binding binding) const {
  Frame frame{std::vector<Buffer>(module_->size()), std::move(binding.sizes)};
  for (std::size_t input = 0; input < binding.parts.size(); ++input) {
    for (std::size_t part = 0; part < binding.parts[input].size(); ++part) {
      frame.values[module_->storage(module_->inputs[input].parts[part])] = std::move(binding.parts[input][part]);
    }
  }
  for (const auto& executable : executables_) executable->run(frame);
  return collect_outputs(*module_, frame);
}

std::optional<std::string> Variant::find_stage(std::string_view stage) const {
  if (stage == "placed") {
    return to_text(*module_, [&](NodeId id) {
      const auto found = placement_.choices.find(id);
      return found == placement_.choices.end() ? "" : found->second.nplike->name();
    });
  }
  std::optional<std::string> text = executables_.empty() ? std::optional<std::string>("") : std::nullopt;
  for (const auto& executable : executables_) {
    if (const auto own = executable->dump(stage)) text = text.value_or("") + *own;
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
  for (std::size_t i = 0; i < executables_.size(); ++i) {
    for (const NodeId id : placement_.regions[i].second.nodes) {
      const Node& node = (*module_)[id];
      const std::string line = fmt::format("{} on {}", info(node.op).name, reason_for(placement_.choices.at(id)));
      text += fmt::format("%{}: {}\n", id, node.origin ? node.origin->describe(line) : line);
    }
    text += executables_[i]->explain();
  }
  return text;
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
