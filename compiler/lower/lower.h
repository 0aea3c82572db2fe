#pragma once

#include <optional>
#include <vector>

#include "../passes/schedule.h"
#include "loop_ir.h"

namespace tracefuse::detail {

/// A pipeline as loops for any target, and the plan by which an executor runs them.
struct LoweredPipeline {
  PipelinePlan plan;
  loop::Kernel block;
  std::optional<loop::Kernel> merge;
};

std::vector<LoweredPipeline> lower(const Region& region, const Schedule& schedule);

}  // namespace tracefuse::detail
