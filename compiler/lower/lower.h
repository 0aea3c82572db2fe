#pragma once

#include <optional>
#include <vector>

#include "../passes/schedule.h"
#include "loop_ir.h"

namespace tracefuse::detail {

/// A pipeline as loops for any target, and the plan by which an executor runs them.
struct LoweredPipeline {
  PipelinePlan plan;
  /// The kernels, in the order that they run.
  std::optional<loop::Kernel> pieces;
  loop::Kernel block;
  std::optional<loop::Kernel> merge;

  /// Those that it has, each with its name.
  [[nodiscard]] std::vector<std::pair<const char*, const loop::Kernel*>> kernels() const;
};

/// A region as pipelines, and what every back end does around them.
struct LoweredRegion {
  using KernelText = std::function<std::string(const loop::Kernel&, const std::string& name)>;

  LoweredRegion(const Region& region, const Machine& machine);

  /// Gives the frame the results that are others under a new shape.
  void add_aliases(Frame& frame) const;
  /// Joins what `text` gives for each kernel of a pipeline, and its name.
  [[nodiscard]] std::string dump(std::size_t pipeline, const KernelText& text) const;
  [[nodiscard]] std::string dump_loops(std::size_t pipeline) const;
  [[nodiscard]] std::string for_each_pipeline(const std::function<std::string(std::size_t)>& text) const;
  /// Without their code.
  [[nodiscard]] std::vector<KernelListing> listings() const;

  std::shared_ptr<const Module> module;
  Schedule schedule;
  std::vector<LoweredPipeline> pipelines;
  /// The constants that kernels read from memory, on the host.
  std::vector<std::pair<NodeId, Buffer>> tables;
};

}  // namespace tracefuse::detail
