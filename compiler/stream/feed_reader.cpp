#include "feed_reader.h"

#include <algorithm>
#include <numeric>

#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

using Box = std::vector<Range>;

// An axis is cut only if one position along it holds no more items than this many chunks have bytes.
constexpr double most_chunks_per_row = 2;
constexpr double most_chunks_per_slab = 4;

double volume(const Box& box) {
  double items = 1;
  for (const Range& range : box) items *= static_cast<double>(range.count);
  return items;
}

Box forward(Box box) {
  for (Range& range : box) {
    if (range.count <= 1) range = {range.count == 0 ? 0 : range.start, range.count};
    else if (range.step < 0) range = {range.last(), range.count, -range.step};
  }
  return box;
}

Box enclosing(Box box, const Box& other) {
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const Range& a = box[axis];
    const Range& b = other[axis];
    const std::int64_t step = std::max<std::int64_t>(
        std::gcd(std::gcd(a.count > 1 ? a.step : 0, b.count > 1 ? b.step : 0), a.start - b.start), 1);
    const std::int64_t start = std::min(a.start, b.start);
    box[axis] = {start, ((std::max(a.last(), b.last()) - start) / step) + 1, step};
  }
  return box;
}

Array part_of(const Array& read, const Box& region, const Box& box) {
  if (read.type().kind() == Kind::awkward) return read;
  Selection selection = Selection::whole(read.shape());
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const std::int64_t step = region[axis].step;
    selection.slice(axis, {(box[axis].start - region[axis].start) / step, box[axis].count, box[axis].step / step});
  }
  return Array(selected(read.parts()[0], selection));
}

// The outermost axis whose rows are small enough, or else the longest.
std::optional<std::size_t> axis_to_cut(const LazyArray& lazy, const Box& box) {
  const std::vector<std::size_t> axes = LazyAccess::axes_by_distance(lazy);
  const double most_items = most_chunks_per_row * static_cast<double>(LazyAccess::chunk_bytes(lazy));
  const auto count = [&](std::size_t axis) { return static_cast<double>(box[axis].count); };
  auto found = std::ranges::find_if(axes, [&](std::size_t axis) {
    return count(axis) > 1 && volume(box) / count(axis) <= std::max(most_items, 1024.0);
  });
  if (found == axes.end()) found = std::ranges::max_element(axes, {}, count);
  return found != axes.end() && count(*found) > 1 ? std::optional(*found) : std::nullopt;
}

// Where a source is stored in pieces, any axis that has several is as cheap to cut as another. The outermost come
// first, unless their slabs are large.
std::vector<std::size_t> axes_to_cut(const LazyArray& lazy, const Box& box, double bytes) {
  std::vector<std::pair<double, std::size_t>> slabs;
  const std::vector<std::size_t> by_distance = LazyAccess::axes_by_distance(lazy);
  const double small = most_chunks_per_slab * static_cast<double>(LazyAccess::chunk_bytes(lazy));
  for (std::size_t place = 0; place < by_distance.size(); ++place) {
    const std::size_t pieces = LazyAccess::piece_ends(lazy, by_distance[place], box[by_distance[place]]).size();
    if (pieces > 1) slabs.emplace_back(std::max(bytes / static_cast<double>(pieces), small), place);
  }
  std::ranges::sort(slabs);
  std::vector<std::size_t> axes(slabs.size());
  std::ranges::transform(slabs, axes.begin(), [&](const auto& slab) { return by_distance[slab.second]; });
  if (const auto axis = axis_to_cut(lazy, box); axis && axes.empty()) axes.push_back(*axis);
  return axes;
}

// A step can slice numbers that it has whole, but not lists.
void cut_lists_alike(const FedModule& fed, CutAxes& axes) {
  std::vector<Size> extents;
  for (std::size_t feed = 0; feed < axes.size(); ++feed) {
    if (axes[feed]) extents.push_back(fed.feeds[feed].window[*axes[feed]].count);
  }
  for (std::size_t feed = 0; feed < axes.size(); ++feed) {
    const Port& port = fed.module.inputs[feed];
    const bool has_lists =
        std::ranges::any_of(port.parts, [&](NodeId part) { return fed.module.type(part).is_axis(); });
    if (has_lists && std::ranges::count(extents, port.type.size()) > 0) axes[feed] = 0;
  }
}

}  // namespace

FeedReader::FeedReader(std::shared_ptr<const FedModule> fed, std::vector<Argument> arguments, SizeValues sizes)
    : fed_(std::move(fed)), arguments_(std::move(arguments)), sizes_(std::move(sizes)) {
  for (const Obligation& obligation : fed_->obligations) obligation.check(sizes_);
}

FeedBox FeedReader::whole(std::size_t feed, std::vector<bool> parts) const {
  Box box;
  for (const Interval& each : fed_->feeds[feed].window)
    box.push_back({each.start.evaluate(sizes_).value(), each.count.evaluate(sizes_).value(), each.step});
  return {feed, std::move(box), std::move(parts)};
}

std::vector<CutAxes> FeedReader::ways_to_cut(const std::vector<std::size_t>& partitioned) const {
  const std::vector<Feed>& feeds = fed_->feeds;
  const std::vector<std::vector<bool>> needed = needed_parts(fed_->module);
  const auto is_partitioned = [&](std::size_t feed) {
    return std::ranges::count(partitioned, feeds[feed].argument) > 0;
  };
  std::vector<double> bytes(feeds.size());
  double most_partitioned = 1;
  for (std::size_t feed = 0; feed < feeds.size(); ++feed) {
    if (feeds[feed].is_lazy) bytes[feed] = this->bytes({feeds[feed].argument, whole(feed, {}).box, needed[feed]});
    if (is_partitioned(feed)) most_partitioned = std::max(most_partitioned, bytes[feed]);
  }
  std::vector<std::vector<std::size_t>> choices(feeds.size());
  std::size_t most_choices = 1;
  for (std::size_t feed = 0; feed < feeds.size(); ++feed) {
    const auto* lazy = std::get_if<LazyArray>(&argument_of(feed));
    if (lazy == nullptr) continue;
    if (bytes[feed] > static_cast<double>(LazyAccess::chunk_bytes(*lazy)) ||
        (is_partitioned(feed) && bytes[feed] == most_partitioned))
      choices[feed] = axes_to_cut(*lazy, whole(feed, {}).box, bytes[feed]);
    most_choices = std::max(most_choices, choices[feed].size());
  }
  std::vector<CutAxes> ways(most_choices, CutAxes(feeds.size()));
  for (std::size_t way = 0; way < ways.size(); ++way) {
    for (std::size_t feed = 0; feed < feeds.size(); ++feed) {
      if (!choices[feed].empty()) ways[way][feed] = choices[feed][std::min(way, choices[feed].size() - 1)];
    }
  }
  // Arrays that are stored in different ways may still be used together, so all follow each one's first choice.
  for (std::size_t leader = 0; leader < feeds.size(); ++leader) {
    if (choices[leader].empty()) continue;
    CutAxes axes = ways[0];
    const Size extent = feeds[leader].window[choices[leader][0]].count;
    for (std::size_t feed = 0; feed < feeds.size(); ++feed) {
      const Window& window = feeds[feed].window;
      const auto same = std::ranges::find(window, extent, &Interval::count);
      if (axes[feed] && window[*axes[feed]].count != extent && same != window.end()) axes[feed] = same - window.begin();
    }
    if (std::ranges::count(ways, axes) == 0) ways.push_back(std::move(axes));
  }
  for (CutAxes& axes : ways) cut_lists_alike(*fed_, axes);
  return ways;
}

std::vector<ReadRegion> FeedReader::regions(const std::vector<FeedBox>& boxes, std::vector<std::size_t>& homes) const {
  std::vector<ReadRegion> regions;
  for (const FeedBox& each : boxes) {
    const ReadRegion own{fed_->feeds[each.feed].argument, forward(each.box), each.parts};
    const auto home = std::ranges::find_if(regions, [&](const ReadRegion& region) {
      return region.argument == own.argument && region.parts == own.parts && volume(region.box) * volume(own.box) > 0 &&
             volume(enclosing(region.box, own.box)) <= volume(region.box) + volume(own.box);
    });
    homes.push_back(home - regions.begin());
    if (home == regions.end()) regions.push_back(own);
    else home->box = enclosing(home->box, own.box);
  }
  return regions;
}

std::vector<ReadRegion> FeedReader::regions(const std::vector<FeedBox>& boxes) const {
  std::vector<std::size_t> homes;
  std::vector<ReadRegion> found = regions(boxes, homes);
  std::erase_if(found,
                [&](const ReadRegion& each) { return std::holds_alternative<Array>(arguments_[each.argument]); });
  return found;
}

double FeedReader::bytes(const ReadRegion& region) const {
  return LazyAccess::bytes(std::get<LazyArray>(arguments_[region.argument]), region.box, region.parts);
}

std::map<std::size_t, Array> FeedReader::read(const std::vector<FeedBox>& boxes) const {
  std::vector<std::size_t> homes;
  const std::vector<ReadRegion> all = regions(boxes, homes);
  std::vector<Array> arrays;
  for (const ReadRegion& region : all) {
    const Argument& argument = arguments_[region.argument];
    const auto* lazy = std::get_if<LazyArray>(&argument);
    arrays.push_back(lazy != nullptr ? LazyAccess::read(*lazy, region.box, region.parts)
                                     : slice_rows(std::get<Array>(argument), region.box[0].start, region.box[0].count));
  }
  std::map<std::size_t, Array> feeds;
  for (std::size_t i = 0; i < boxes.size(); ++i)
    feeds.emplace(boxes[i].feed, part_of(arrays[homes[i]], all[homes[i]].box, boxes[i].box));
  return feeds;
}

}  // namespace tracefuse::detail
