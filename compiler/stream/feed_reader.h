#pragma once

#include <map>
#include <memory>
#include <vector>

#include "tracefuse/stream.h"
#include "twins.h"

namespace tracefuse::detail {

/// A part of one feed.
struct FeedBox {
  std::size_t feed = 0;
  std::vector<Range> box;
  std::vector<bool> parts;
};

/// The arguments of one call, as its feeds.
class FeedReader {
 public:
  FeedReader(std::shared_ptr<const FedModule> fed, std::vector<Argument> arguments, SizeValues sizes);

  [[nodiscard]] const SizeValues& sizes() const { return sizes_; }
  [[nodiscard]] const Argument& argument_of(std::size_t feed) const { return arguments_[fed_->feeds[feed].argument]; }

  /// The feeds that are worth streaming, and their axes. The best way comes first.
  [[nodiscard]] std::vector<CutAxes> ways_to_cut(const std::vector<std::size_t>& partitioned) const;
  [[nodiscard]] FeedBox whole(std::size_t feed, std::vector<bool> parts) const;

  /// Boxes of one argument that overlap, as those of a stencil do, share a region.
  [[nodiscard]] std::vector<ReadRegion> regions(const std::vector<FeedBox>& boxes) const;
  [[nodiscard]] double bytes(const ReadRegion& region) const;
  /// By feed.
  [[nodiscard]] std::map<std::size_t, Array> read(const std::vector<FeedBox>& boxes) const;

 private:
  /// Also gives the position of each box's region.
  std::vector<ReadRegion> regions(const std::vector<FeedBox>& boxes, std::vector<std::size_t>& homes) const;

  std::shared_ptr<const FedModule> fed_;
  std::vector<Argument> arguments_;
  SizeValues sizes_;
};

}  // namespace tracefuse::detail
