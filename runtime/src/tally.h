#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail {

/// Adds up the bytes that blocks make of the columns whose length only the data tell. Any thread may call it.
class Tally {
 public:
  struct Bytes {
    double so_far = 0;
    /// If the other blocks are like those so far.
    double likely = 0;
  };

  Tally(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t blocks);

  /// `words` are as a block's kernel left them.
  Bytes add(const std::vector<std::int64_t>& words);

 private:
  /// For each span, the bytes that one of its positions takes in all columns.
  std::vector<double> weights_;
  double blocks_;
  std::atomic<std::int64_t> blocks_added_ = 0;
  std::atomic<double> bytes_ = 0;
};

}  // namespace tracefuse::detail
