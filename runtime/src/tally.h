#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "tracefuse/runtime/pipeline.h"

// A result whose length only the data tell must not fill memory before it is refused.
namespace tracefuse::detail {

/// The ways to run a pipeline with such results. Most calls need only the second.
enum class Pass : std::uint8_t {
  /// Counts in the blocks of `draw_sample`, and refuses what is far too large.
  sampling,
  /// Joins the results as they come, or throws LooksVast.
  growing,
  /// Counts in all blocks, until there is more than memory holds.
  counting,
  /// Joins them in room of their own size.
  counted,
};

struct LooksVast : std::exception {};

/// One block at random from each of many equal runs, or none if there are too few to learn from.
std::vector<std::int64_t> draw_sample(std::int64_t blocks);

/// Adds up the bytes that blocks make of those results, and ends a pass that finds too many.
class Tally {
 public:
  Tally(const Module& module, const PipelinePlan& plan, const Frame& frame, const Tuning& tuning, std::int64_t blocks,
        Pass pass);

  /// From any thread. `words` are as a block's kernel left them.
  void add(const std::vector<std::int64_t>& words);

 private:
  bool looks_vast(double likely_bytes);

  Pass pass_;
  std::int64_t blocks_;
  /// For each span, the bytes that one of its positions takes in all columns.
  std::vector<double> weights_;
  std::size_t refused_bytes_;
  std::optional<std::int64_t> counted_bytes_;
  std::once_flag asked_;
  std::size_t bytes_left_ = 0;
  std::atomic<std::int64_t> blocks_added_ = 0;
  std::atomic<double> bytes_ = 0;
};

}  // namespace tracefuse::detail
