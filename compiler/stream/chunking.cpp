#include "chunking.h"

#include <algorithm>
#include <limits>

namespace tracefuse::detail {
namespace {

// A stored piece is decoded whole, so it is read at once unless it is larger than this many chunks.
constexpr std::int64_t most_chunks_per_piece = 4;
constexpr std::int64_t chunks_per_partition = 8;

}  // namespace

Chunking::Chunking(const Plan& plan, std::size_t pass, const FeedReader& reader)
    : plan_(plan),
      rows_(plan.passes[pass].dimension.extent.evaluate(reader.sizes()).value()),
      rows_per_chunk_(std::max<std::int64_t>(rows_, 1)) {
  double chunk_bytes = std::numeric_limits<double>::infinity();
  double most_bytes = -1;
  for (const StepInput& input : plan.passes[pass].chunk.inputs) {
    if (input.kind != StepInput::Kind::chunk) continue;
    const FeedBox& box = whole_.emplace_back(reader.whole(input.number, input.parts));
    const auto* lazy = std::get_if<LazyArray>(&reader.argument_of(input.number));
    if (lazy == nullptr) continue;
    chunk_bytes = std::min(chunk_bytes, static_cast<double>(LazyAccess::chunk_bytes(*lazy)));
    const std::size_t axis = *plan.axes[input.number];
    std::vector<std::int64_t> ends = LazyAccess::piece_ends(*lazy, axis, box.box[axis]);
    if (const double bytes = LazyAccess::bytes(*lazy, box.box, box.parts); !ends.empty() && bytes > most_bytes) {
      most_bytes = bytes;
      piece_ends_ = std::move(ends);
    }
  }
  double bytes = 0;
  for (const ReadRegion& region : reader.regions(whole_)) bytes += reader.bytes(region);
  if (bytes > chunk_bytes)
    rows_per_chunk_ =
        std::max<std::int64_t>(static_cast<std::int64_t>(static_cast<double>(rows_) * chunk_bytes / bytes), 1);
}

std::int64_t Chunking::chunk_end(std::int64_t first) const {
  const std::int64_t wanted = first + std::min(rows_per_chunk_, rows_ - first);
  const auto beyond = std::ranges::upper_bound(piece_ends_, wanted);
  if (beyond != piece_ends_.begin() && beyond[-1] > first) return beyond[-1];
  const bool is_near = beyond != piece_ends_.end() && (*beyond - first) / most_chunks_per_piece <= rows_per_chunk_;
  return is_near ? *beyond : wanted;
}

std::vector<std::int64_t> Chunking::partition_ends() const {
  if (!piece_ends_.empty() && rows_ > 0) return piece_ends_;
  std::vector<std::int64_t> ends;
  for (std::int64_t end = 0; (rows_ - end - 1) / chunks_per_partition >= rows_per_chunk_;)
    ends.push_back(end += chunks_per_partition * rows_per_chunk_);
  ends.push_back(rows_);
  return ends;
}

std::vector<FeedBox> Chunking::boxes(std::int64_t first, std::int64_t end) const {
  std::vector<FeedBox> boxes = whole_;
  for (FeedBox& each : boxes) {
    Range& range = each.box[*plan_.axes[each.feed]];
    range = {range.start + (first * range.step), end - first, range.step};
  }
  return boxes;
}

}  // namespace tracefuse::detail
