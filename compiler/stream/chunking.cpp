#include "chunking.h"

#include <algorithm>
#include <limits>

#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

// A stored piece is decoded whole, so it is read at once unless it is larger than this many chunks.
constexpr std::int64_t most_chunks_per_piece = 4;
constexpr double chunks_per_partition = 8;
constexpr double cached_chunk_bytes = 1 << 20;
// Merging a chunk's results must cost little beside computing them.
constexpr double least_bytes_per_merged_byte = 16;
// For all lanes, though there are always two.
constexpr double most_bytes_in_flight = 256 << 20;

double merged_bytes(const Pass& pass, const SizeValues& sizes) {
  double bytes = 0;
  const std::vector<Port>& outputs = pass.chunk.program.graph().module().outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (pass.merging.concatenated.contains(pass.chunk.slots[i])) continue;
    const auto items = product(outputs[i].type.shape()).evaluate(sizes);
    bytes += items ? static_cast<double>(*items) * item_size(outputs[i].type.dtype()) : cached_chunk_bytes;
  }
  return bytes;
}

}  // namespace

Chunking::Chunking(const Plan& plan, std::size_t pass, const FeedReader& reader)
    : plan_(plan), rows_(plan.passes[pass].dimension.extent.evaluate(reader.sizes()).value()) {
  double chunk_bytes = std::numeric_limits<double>::infinity();
  double most_bytes = -1;
  bool fits_caches = !plan.is_pinned_to_gpu;
  for (const StepInput& input : plan.passes[pass].chunk.inputs) {
    if (input.kind != StepInput::Kind::chunk) continue;
    const FeedBox& box = whole_.emplace_back(reader.whole(input.number, input.parts));
    const auto* lazy = std::get_if<LazyArray>(&reader.argument_of(input.number));
    if (lazy == nullptr) continue;
    chunk_bytes = std::min(chunk_bytes, static_cast<double>(LazyAccess::chunk_bytes(*lazy)));
    overlap_ = std::min(overlap_, LazyAccess::policy(*lazy).overlap);
    fits_caches = fits_caches && LazyAccess::policy(*lazy).is_cheap && lazy->type().device().is_host();
    const std::size_t axis = *plan.axes[input.number];
    std::vector<std::int64_t> ends = LazyAccess::piece_ends(*lazy, axis, box.box[axis]);
    if (const double bytes = LazyAccess::bytes(*lazy, box.box, box.parts); !ends.empty() && bytes > most_bytes) {
      most_bytes = bytes;
      piece_ends_ = std::move(ends);
    }
  }
  for (const ReadRegion& region : reader.regions(whole_)) bytes_ += reader.bytes(region);
  const double small =
      std::max(cached_chunk_bytes, least_bytes_per_merged_byte * merged_bytes(plan.passes[pass], reader.sizes()));
  // Small chunks would read a stencil's halo too often.
  const bool has_halos = reader.regions(whole_).size() < whole_.size();
  rows_per_chunk_ = rows_in(fits_caches && !has_halos ? std::min(chunk_bytes, small) : chunk_bytes);
  rows_per_partition_ = rows_in(chunks_per_partition * chunk_bytes);
}

std::int64_t Chunking::rows_in(double bytes) const {
  return std::max<std::int64_t>(
      bytes_ > bytes ? static_cast<std::int64_t>(static_cast<double>(rows_) * bytes / bytes_) : rows_, 1);
}

std::int64_t Chunking::chunk_end(std::int64_t first) const {
  const std::int64_t wanted = first + std::min(rows_per_chunk_, rows_ - first);
  const auto beyond = std::ranges::upper_bound(piece_ends_, wanted);
  if (beyond != piece_ends_.begin() && beyond[-1] > first) return beyond[-1];
  const bool is_near = beyond != piece_ends_.end() && (*beyond - first) / most_chunks_per_piece <= rows_per_chunk_;
  return is_near ? *beyond : wanted;
}

std::vector<std::int64_t> Chunking::bounds(std::int64_t first, std::int64_t end) const {
  std::vector<std::int64_t> bounds{first};
  do {
    bounds.push_back(std::min(end, chunk_end(bounds.back())));
  } while (bounds.back() < end);
  return bounds;
}

std::vector<std::int64_t> Chunking::partition_ends() const {
  if (!piece_ends_.empty() && rows_ > 0) return piece_ends_;
  std::vector<std::int64_t> ends;
  for (std::int64_t end = 0; rows_ - end > rows_per_partition_;) ends.push_back(end += rows_per_partition_);
  ends.push_back(rows_);
  return ends;
}

bool Chunking::may_overlap(std::int64_t first, std::int64_t end) const {
  const auto is_between_pieces = [&](std::int64_t row) {
    return row == 0 || std::ranges::binary_search(piece_ends_, row);
  };
  return overlap_ == ReadPolicy::Overlap::all ||
         (overlap_ == ReadPolicy::Overlap::of_whole_pieces && is_between_pieces(first) && is_between_pieces(end));
}

std::size_t Chunking::lanes(const std::vector<std::int64_t>& bounds) const {
  std::int64_t longest = 1;
  for (std::size_t i = 1; i < bounds.size(); ++i) longest = std::max(longest, bounds[i] - bounds[i - 1]);
  return std::max<std::int64_t>(std::min<std::int64_t>(thread_count(), rows_in(most_bytes_in_flight) / longest), 2);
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
