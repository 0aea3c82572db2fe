#pragma once

#include "feed_reader.h"
#include "plan.h"

namespace tracefuse::detail {

/// Where one pass's chunks begin and end, in one call. That depends on sizes and on how sources are stored.
class Chunking {
 public:
  Chunking(const Plan& plan, std::size_t pass, const FeedReader& reader);

  /// `first`, and then the end of each chunk up to `end`. There is always a chunk, which may have no rows.
  [[nodiscard]] std::vector<std::int64_t> bounds(std::int64_t first, std::int64_t end) const;
  [[nodiscard]] std::vector<std::int64_t> partition_ends() const;
  [[nodiscard]] std::vector<FeedBox> boxes(std::int64_t first, std::int64_t end) const;
  /// Whether these rows may be read while others are.
  [[nodiscard]] bool may_overlap(std::int64_t first, std::int64_t end) const;
  /// How many of these chunks to have in memory at once.
  [[nodiscard]] std::size_t lanes(const std::vector<std::int64_t>& bounds) const;

 private:
  [[nodiscard]] std::int64_t chunk_end(std::int64_t first) const;
  [[nodiscard]] std::int64_t rows_in(double bytes) const;

  const Plan& plan_;
  std::vector<FeedBox> whole_;
  std::int64_t rows_;
  double bytes_ = 0;
  std::int64_t rows_per_chunk_ = 1;
  std::int64_t rows_per_partition_ = 1;
  std::vector<std::int64_t> piece_ends_;
  ReadPolicy::Overlap overlap_ = ReadPolicy::Overlap::all;
};

}  // namespace tracefuse::detail
