#include "lower.h"

#include <fmt/core.h>

#include "accumulator.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

FirstPartials plan_results(const Module& module, const Schedule& schedule, const Pipeline& pipeline,
                           PipelinePlan& plan) {
  FirstPartials partials;
  for (const Stage& stage : pipeline.stages) {
    if (stage.span != no_axis) {
      Shape others = stage.domain;
      others.erase(others.begin() + stage.block_axis);
      plan.work[stage.span].push_back(product(others));
    }
    for (const NodeId root : stage.roots) {
      const Node& node = module[root];
      const Home& home = schedule.homes.at(root);
      if (home.storage == Storage::memory) plan.results.push_back(root);
      if (home.storage == Storage::joined)
        plan.columns.push_back({root, home.slot, home.span, pipeline.relative_target(node.type)});
      if (!home.is_accumulated) continue;
      partials[root] = static_cast<int>(plan.partials.size());
      loop::Builder probe({});
      for (const loop::Value value : Accumulator(probe, node.reducer, module.type(node.operands[0]).dtype).initial()) {
        plan.partials.push_back({probe.dtype(value), product(node.type.shape)});
      }
    }
  }
  return partials;
}

std::string describe(const Module& module, const Stage& stage) {
  std::string text;
  for (const NodeId root : stage.roots)
    text += fmt::format("{}%{} {}", text.empty() ? "" : ", ", root, info(module[root].op).name);
  return text;
}

LoweredPipeline lower_pipeline(const Region& region, const Schedule& schedule, int number) {
  const Pipeline& pipeline = schedule.pipelines[number];
  LoweredPipeline lowered;
  PipelinePlan& plan = lowered.plan;
  plan.spans = pipeline.spans;
  plan.work.resize(pipeline.spans.size());
  plan.obligations = pipeline.obligations;
  plan.released = pipeline.released;
  const FirstPartials partials = plan_results(*region.module, schedule, pipeline, plan);

  Context block(region, schedule, number, plan);
  block.extend_bounds(0);
  for (int position = 0; position < std::ssize(pipeline.stages); ++position) {
    const Stage& stage = pipeline.stages[position];
    if (stage.is_ragged) lower_ragged_stage(block, stage, describe(block.module, stage));
    else lower_dense_stage(block, stage, partials, describe(block.module, stage));
    block.extend_bounds(position + 1);
  }
  lowered.block = std::move(block.builder).finish();

  if (!partials.empty()) {
    Context merge(region, schedule, number, plan);
    for (const auto& [root, first_partial] : partials) lower_merge(merge, root, first_partial);
    lowered.merge = std::move(merge.builder).finish();
  }
  return lowered;
}

}  // namespace

std::vector<LoweredPipeline> lower(const Region& region, const Schedule& schedule) {
  std::vector<LoweredPipeline> pipelines;
  pipelines.reserve(schedule.pipelines.size());
  for (int number = 0; number < std::ssize(schedule.pipelines); ++number)
    pipelines.push_back(lower_pipeline(region, schedule, number));
  return pipelines;
}

}  // namespace tracefuse::detail
