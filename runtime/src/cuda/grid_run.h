#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "geometry.h"

namespace tracefuse::detail {

/// A pipeline's kernels in one form, loaded on a GPU. Those that it does not have are null.
struct LoadedKernels {
  std::shared_ptr<void> module;
  void* pieces = nullptr;
  void* block = nullptr;
  void* merge = nullptr;
};

/// One call of a region on a GPU. The sizes that kernels count, and their failures, stay there until they are needed.
class GridRun {
 public:
  /// `made_sizes` is the number of sizes that the region's kernels count.
  GridRun(const Module& module, Device device, Frame& frame, int made_sizes, bool can_fail);

  void launch(const PipelinePlan& plan, const Geometry& geometry, const LoadedKernels& kernels);
  /// For a plan that is a matrix product. `kernel` is asked only if cuBLAS does not take it.
  void multiply(const PipelinePlan& plan, const std::function<void*()>& kernel);
  /// Waits if one of these sizes is still being counted.
  void need(const std::set<std::string>& symbols);
  /// For all kernels so far, and the sizes that they count.
  void wait();
  /// As `need`, and also waits if a kernel may have failed. Then the frame has the results.
  void finish(const std::set<std::string>& symbols);

 private:
  /// Allocates what the kernels write, and gives their arguments.
  std::vector<std::int64_t> bind(const PipelinePlan& plan, const Geometry& geometry, std::vector<Buffer>& partials);
  void start(void* kernel, GridLaunch launch, bool is_wide, const std::vector<std::int64_t>& arguments);
  void settle();
  void cut_to_size(NodeId column);

  const Module& module_;
  Device device_;
  Gpu& gpu_;
  Frame& frame_;
  /// A GridStatus, then the sizes.
  Buffer report_;
  int next_size_ = 0;
  std::map<std::string, int> pending_sizes_;
  /// Joined columns that still have the shape of their room.
  std::vector<NodeId> uncut_;
  /// Of each launch.
  std::vector<const PipelinePlan*> plans_;
  bool may_have_failed_ = false;
};

}  // namespace tracefuse::detail
