#include <algorithm>
#include <mutex>

#include "../stopwatch.h"
#include "grid_run.h"

namespace tracefuse::detail {
namespace {

using Symbols = std::set<std::string>;

void add_symbols(Symbols& symbols, const std::vector<std::string>& names) {
  symbols.insert(names.begin(), names.end());
}

// The sizes whose values the host needs to launch a pipeline.
Symbols symbols_before(const Module& module, const PipelinePlan& plan) {
  Symbols symbols;
  const auto add = [&](const auto&... sizes) { (add_symbols(symbols, sizes.symbols()), ...); };
  add(plan.shared_run);
  std::ranges::for_each(plan.runs, add);
  for (const Shape& work : plan.work) std::ranges::for_each(work, add);
  for (const Span& span : plan.spans) add(span.parent < 0 ? span.size : span.factor);
  for (const Room& room : plan.rooms) add(room.width);
  for (const Parameter& parameter : plan.parameters) add(parameter.size);
  for (const Obligation& obligation : plan.obligations) add(obligation.left, obligation.right, obligation.count);
  for (const NodeId result : plan.results) std::ranges::for_each(module.type(result).shape, add);
  if (plan.overwrite) add(module[plan.overwrite->base]);
  if (plan.routine) {
    std::set<NodeId> users = plan.routine->views;
    users.insert(plan.routine->node);
    for (const NodeId user : users) {
      add(module[user]);
      for (const NodeId operand : module[user].operands) add(module[operand]);
    }
  }
  for (const JoinedColumn& column : plan.columns) add(column.width);
  for (const Partial& partial : plan.partials) add(partial.count);
  return symbols;
}

// The sizes that the rest of a call needs.
Symbols symbols_after(const Region& region) {
  const Module& module = *region.module;
  Symbols symbols;
  for (NodeId id = 0; id < module.size(); ++id) {
    if (region.escapes[id] || !std::ranges::binary_search(region.nodes, id)) add_symbols(symbols, module[id].symbols());
  }
  for (const Port& port : module.outputs) add_symbols(symbols, port.type.symbols());
  return symbols;
}

class GridExecutable final : public Executable {
 public:
  GridExecutable(Region region, std::vector<GridPipeline> pipelines)
      : region_(std::move(region)), pipelines_(std::move(pipelines)), needed_after_(symbols_after(region_)) {
    for (const GridPipeline& pipeline : pipelines_) {
      needed_before_.push_back(symbols_before(*region_.module, *pipeline.plan));
      made_sizes_ += static_cast<int>(std::ranges::count(pipeline.plan->spans, Span::Kind::made, &Span::kind));
      can_fail_ = can_fail_ || !pipeline.plan->failures.empty();
    }
  }

  void run(Frame& frame) const override {
    Gpu& gpu = Gpu::of(region_.device);
    GridRun run(*region_.module, region_.device, frame, made_sizes_, can_fail_);
    for (std::size_t i = 0; i < pipelines_.size(); ++i) {
      const PipelinePlan& plan = *pipelines_[i].plan;
      run.need(needed_before_[i]);
      for (const Obligation& obligation : plan.obligations) obligation.check(frame.sizes);
      std::optional<Geometry> geometry;
      if (!plan.routine) geometry.emplace(plan, frame, region_.tuning.block_work);
      const LoadedKernels* loaded = geometry ? &kernels(gpu, i, geometry->form) : nullptr;
      if (is_profiling()) gpu.wait();
      Stopwatch stopwatch(*region_.module, plan, frame, region_.device);
      if (geometry) run.launch(plan, *geometry, *loaded);
      else run.multiply(plan, [&] { return kernels(gpu, i, {}).block; });
      if (stopwatch.is_on()) run.wait();
      stopwatch.stop();
    }
    run.finish(needed_after_);
  }

 private:
  const LoadedKernels& kernels(Gpu& gpu, std::size_t pipeline, GroupForm form) const {
    const std::scoped_lock lock(mutex_);
    if (const auto found = loaded_.find({pipeline, form}); found != loaded_.end()) return found->second;
    const std::string image = pipelines_[pipeline].compile(form, gpu.capability());
    std::shared_ptr<void>& module = modules_[image];
    if (!module) module = gpu.load(image);
    LoadedKernels loaded{module};
    loaded.block = gpu.function(loaded.module.get(), "pipeline");
    const std::vector<Partial>& partials = pipelines_[pipeline].plan->partials;
    if (std::ranges::any_of(partials, &Partial::is_of_pieces))
      loaded.pieces = gpu.function(loaded.module.get(), "pieces");
    if (!std::ranges::all_of(partials, &Partial::is_of_pieces))
      loaded.merge = gpu.function(loaded.module.get(), "merge");
    return loaded_[{pipeline, form}] = std::move(loaded);
  }

  Region region_;
  std::vector<GridPipeline> pipelines_;
  std::vector<Symbols> needed_before_;
  Symbols needed_after_;
  int made_sizes_ = 0;
  bool can_fail_ = false;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::size_t, GroupForm>, LoadedKernels> loaded_;
  /// By image, since the steps of an unrolled loop have the same.
  mutable std::map<std::string, std::shared_ptr<void>> modules_;
};

}  // namespace

std::unique_ptr<Executable> make_grid_executable(const Region& region, std::vector<GridPipeline> pipelines) {
  return std::make_unique<GridExecutable>(region, std::move(pipelines));
}

}  // namespace tracefuse::detail
