#pragma once

#include "feed_reader.h"
#include "plan.h"

namespace tracefuse::detail {

/// Where one pass's chunks begin and end, in one call. That depends on sizes and on how sources are stored.
class Chunking {
 public:
  Chunking(const Plan& plan, std::size_t pass, const FeedReader& reader);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  /// The end of the chunk that starts at `first`.
  [[nodiscard]] std::int64_t chunk_end(std::int64_t first) const;
  [[nodiscard]] std::vector<std::int64_t> partition_ends() const;
  [[nodiscard]] std::vector<FeedBox> boxes(std::int64_t first, std::int64_t end) const;

 private:
  const Plan& plan_;
  std::vector<FeedBox> whole_;
  std::int64_t rows_;
  std::int64_t rows_per_chunk_;
  std::vector<std::int64_t> piece_ends_;
};

}  // namespace tracefuse::detail
