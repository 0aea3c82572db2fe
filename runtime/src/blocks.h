#pragma once

#include <cstdint>
#include <vector>

#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail {

/// Cuts a pipeline's rows into blocks of about equal work. The cuts depend on the data's sizes alone.
class Blocks {
 public:
  Blocks(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t block_work);

  /// At least one, so that accumulations start even with no rows.
  [[nodiscard]] std::int64_t count() const { return count_; }
  /// In items.
  [[nodiscard]] double work() const { return work_before(rows_); }
  /// The first row of a block; for `count()`, the number of rows.
  [[nodiscard]] std::int64_t first_row(std::int64_t block) const;

 private:
  struct Measure {
    int parent = -1;
    double weight = 1;
    std::int64_t factor = 1;
    const Buffer* offsets = nullptr;
    std::int64_t start = 0;
    std::int64_t items = 0;
  };

  [[nodiscard]] std::int64_t position(int span, std::int64_t row) const;
  [[nodiscard]] double work_before(std::int64_t row) const;

  std::vector<Measure> measures_;
  std::int64_t rows_ = 1;
  std::int64_t count_ = 1;
  /// Zero where rows differ in work.
  std::int64_t rows_per_block_ = 0;
  double work_per_block_ = 0;
};

}  // namespace tracefuse::detail
