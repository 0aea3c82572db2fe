#pragma once

#include <cstdint>
#include <vector>

#include "../divide_up.h"
#include "gpu.h"
#include "tracefuse/runtime/grid.h"

namespace tracefuse::detail {

/// How a pipeline is cut for a GPU. It depends on the data's sizes alone, so a sum has the same bits on every GPU.
struct Geometry {
  Geometry(const PipelinePlan& plan, const Frame& frame, std::int64_t block_work);

  GroupForm form;
  /// With its counts set, and no addresses.
  GridLaunch launch{};
  /// For each span, the most positions that one row can have.
  std::vector<std::int64_t> positions_per_row;
  std::vector<std::int64_t> slot_offsets;

 private:
  void lay_out_scratch(const PipelinePlan& plan, const Frame& frame);
};

/// How a kernel's groups are dealt to one GPU's thread blocks. This has no effect on results.
struct Occupancy {
  Occupancy(std::int64_t jobs, std::int64_t scratch, bool is_wide, int multiprocessors);

  Gpu::Dimensions dimensions;
  /// The groups whose scratch must be in global memory, as it does not fit in shared memory.
  std::int64_t groups_in_memory = 0;
};

int count_slots(const PipelinePlan& plan);

}  // namespace tracefuse::detail
