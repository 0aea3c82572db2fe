#include "geometry.h"

#include <algorithm>
#include <cmath>

#include "../plan_buffers.h"

namespace tracefuse::detail {
namespace {

// The warps that a large GPU holds at once.
constexpr std::int64_t wanted_groups = 8192;
// Items in a block: from one trip of a warp, to enough that starting a block costs nothing.
constexpr double least_work = 128;
constexpr double most_work = 2048;
// From here on, a row keeps a whole thread block busy.
constexpr double wide_row = 4096;
constexpr std::int64_t most_tasks = 4096;
constexpr std::int64_t partials_budget = 64 << 20;

// Every GPU offers a thread block 48 KiB. The prelude takes a little.
constexpr std::int64_t shared_budget = 47 << 10;
constexpr std::int64_t warps_per_block = block_threads / warp_threads;
constexpr std::int64_t global_scratch_budget = 1 << 30;
constexpr std::int64_t blocks_per_multiprocessor = 16;
constexpr std::int64_t access_bytes = 16;
constexpr int most_argument_words = 480;

}  // namespace

int count_slots(const PipelinePlan& plan) {
  return plan.rooms.empty() ? 0 : std::ranges::max(plan.rooms, {}, &Room::slot).slot + 1;
}

GridArguments::GridArguments(const PipelinePlan& plan)
    : pointers(static_cast<int>(plan.parameters.size())),
      slots(pointers + static_cast<int>(plan.pointers.size())),
      columns(slots + count_slots(plan)),
      sizes(columns + (2 * static_cast<int>(plan.columns.size()))),
      count(sizes + static_cast<int>(plan.spans.size())) {}

bool GridArguments::are_in_memory() const { return count > most_argument_words; }

bool is_chained(const PipelinePlan& plan) {
  const auto is_relative = [&](std::optional<int> span) { return span && plan.spans[*span].block_relative; };
  return std::ranges::any_of(plan.failures, is_relative, &FailureSite::span) ||
         std::ranges::any_of(plan.columns,
                             [&](const JoinedColumn& column) { return column.rebase || is_relative(column.span); });
}

Geometry::Geometry(const PipelinePlan& plan, const Frame& frame, std::int64_t block_work) {
  double row_work = 1;
  for (std::size_t i = 0; i < plan.spans.size(); ++i) {
    const Span& span = plan.spans[i];
    positions_per_row.push_back(span.parent < 0 ? 1 : positions_per_row[span.parent] * frame.evaluate(span.factor));
    for (const Size& items : plan.work[i])
      row_work =
          std::max(row_work, static_cast<double>(positions_per_row[i]) * static_cast<double>(frame.evaluate(items)));
  }
  const bool chained = is_chained(plan);
  const std::int64_t shared_run = frame.evaluate(plan.shared_run);
  // Each link of a chain takes a trip to memory, so its blocks are few and large.
  form.is_wide = chained || (row_work >= wide_row && shared_run == 1);
  const std::vector<std::int64_t> runs = frame.evaluate(plan.runs);
  form.is_scalar = !runs.empty() && static_cast<double>(std::ranges::max(runs)) < least_work / 2;

  launch.rows = plan.spans.empty() ? 1 : frame.evaluate(plan.spans[0].size);
  const double even_work = static_cast<double>(launch.rows) * row_work / wanted_groups;
  const double work =
      std::min(chained ? most_work : std::clamp(even_work, least_work, most_work), static_cast<double>(block_work));
  const std::int64_t least = std::min(plan.least_rows, block_work);
  // Whole trips, and aligned starts for them.
  const auto step = [&](std::int64_t rows) {
    return rows >= least_work ? static_cast<std::int64_t>(least_work) : least;
  };
  const auto set_rows = [&](std::int64_t rows) {
    launch.rows_per_block = std::max<std::int64_t>(rows / step(rows), 1) * step(rows);
    lay_out_scratch(plan, frame);
  };
  set_rows(static_cast<std::int64_t>(std::ceil(work / row_work)));
  while (launch.scratch_bytes > shared_budget / (form.is_wide ? 1 : warps_per_block) && launch.rows_per_block > least)
    set_rows(launch.rows_per_block / 2);

  const std::int64_t task_bytes = bytes_of_partials(plan, frame);
  const std::int64_t affordable = std::max<std::int64_t>(partials_budget / (task_bytes + 1), 1);
  // Each link of a chain is a task, so where partials are wide only larger blocks make them few.
  const std::int64_t needed_rows = chained && task_bytes > 0 ? divide_up(launch.rows, affordable) : 0;
  if (needed_rows > launch.rows_per_block) set_rows(needed_rows + step(needed_rows) - 1);
  const std::int64_t blocks = std::max<std::int64_t>(divide_up(launch.rows, launch.rows_per_block), 1);
  launch.blocks_per_task = chained || task_bytes == 0 ? 1 : divide_up(blocks, std::min(affordable, most_tasks));
  launch.tasks = divide_up(blocks, launch.blocks_per_task);
  const auto most_parts = static_cast<std::int64_t>(static_cast<double>(shared_run) / std::min(least_work, work));
  launch.parts = std::max<std::int64_t>(std::min<std::int64_t>(wanted_groups / launch.tasks, most_parts), 1);
}

void Geometry::lay_out_scratch(const PipelinePlan& plan, const Frame& frame) {
  std::vector<std::int64_t> bytes(count_slots(plan));
  for (const Room& room : plan.rooms) {
    const Size positions =
        plan.spans.empty() ? 0 : Size(std::min(launch.rows_per_block, launch.rows)) * positions_per_row[room.span];
    bytes[room.slot] =
        std::max(bytes[room.slot], frame.evaluate((positions * room.width + room.extra) * item_size(room.dtype)));
  }
  slot_offsets.clear();
  launch.scratch_bytes = 0;
  for (const std::int64_t each : bytes) {
    slot_offsets.push_back(launch.scratch_bytes);
    launch.scratch_bytes += divide_up(each, access_bytes) * access_bytes;
  }
}

Occupancy::Occupancy(std::int64_t jobs, std::int64_t scratch, bool is_wide, int multiprocessors) {
  const bool is_shared = scratch <= shared_budget / (is_wide ? 1 : 2);
  std::int64_t groups = is_wide ? 1 : std::min(warps_per_block, divide_up(jobs, multiprocessors));
  std::int64_t blocks = multiprocessors * blocks_per_multiprocessor;
  if (is_shared && scratch > 0) groups = std::min(groups, shared_budget / scratch);
  if (!is_shared) blocks = std::clamp<std::int64_t>(global_scratch_budget / scratch / groups, 1, blocks);
  dimensions = {std::min(blocks, divide_up(jobs, groups)), is_wide ? block_threads : groups * warp_threads,
                is_shared ? groups * scratch : 0};
  groups_in_memory = is_shared ? 0 : dimensions.blocks * groups;
}

}  // namespace tracefuse::detail
