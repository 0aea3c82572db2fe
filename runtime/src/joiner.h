#pragma once

#include <atomic>
#include <cstdint>
#include <shared_mutex>
#include <vector>

#include "scratch.h"
#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail {

/// Joins the columns that blocks leave in scratch, in block order and in one pass. A block waits only to
/// learn where its items start; the copies themselves overlap.
class Joiner {
 public:
  /// With `is_counted`, the frame already has the sizes that blocks make.
  Joiner(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t blocks, bool is_counted);

  /// Every block calls this or `skip`, once. `words` are as its kernel left them.
  void join(std::int64_t block, const std::vector<std::int64_t>& words, const Scratch& scratch);
  void skip(std::int64_t block);
  /// The positions of a span in all blocks before the first that was skipped.
  [[nodiscard]] std::int64_t total(int span) const { return totals_[span]; }
  /// Puts the columns in the frame, whose sizes are complete by now.
  void finish(Frame& frame) const;

 private:
  struct Column {
    Buffer buffer;
    /// Items for each position of the span.
    std::int64_t width = 1;
    /// One for an axis, whose leading zero no block writes.
    std::int64_t lead = 0;
  };

  void await_turn(std::int64_t block) const;
  void pass_turn();
  void make_room(Column& column, std::int64_t used, std::int64_t wanted, std::int64_t block);

  const Module& module_;
  const PipelinePlan& plan_;
  std::int64_t blocks_;
  std::vector<Column> columns_;
  std::vector<std::int64_t> totals_;
  bool has_gap_ = false;
  std::atomic<std::int64_t> turn_ = 0;
  /// Held shared to copy, and alone to move a column to a larger buffer.
  std::shared_mutex growth_;
};

}  // namespace tracefuse::detail
