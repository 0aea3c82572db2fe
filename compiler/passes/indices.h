#pragma once

#include "tracefuse/ir/graph.h"

// What the passes ask about the index of a gather.
namespace tracefuse::detail {

/// Bounds a search through indices that are composed of others. One that gives up takes the cautious answer.
class Patience {
 public:
  /// Takes a step, which its copies take too.
  [[nodiscard]] bool is_spent() const { return --*steps_ < 0; }

 private:
  std::shared_ptr<int> steps_ = std::make_shared<int>(256);
};

/// Whether all items of a value are one number, so that no index matters to it.
bool is_same_everywhere(const Module& module, const Node& value);
/// Whether `to` lacks a dimension of `from` that may be negative. The node that has it must stay, to check it.
bool loses_doubtful_size(const Shape& from, const Shape& to);
/// Whether reading an index also checks sizes or lists, so that a gather by it must stay even if its items are known.
bool carries_check(const Module& module, NodeId index);
/// Whether it is likely to name an item many times, as the members of combinations do.
bool repeats_items(const Module& module, NodeId index, const Patience& patience = {});
/// Whether it holds the rows that pass a filter.
bool is_filtered_rows(const Module& module, const Node& index);

/// Whether an index only moves items about within the lists of `axis`.
bool reorders_lists(const Module& module, NodeId index, NodeId axis, const Patience& patience = {});

/// A constant number of items at one end of each list.
struct Reach {
  std::int64_t items = 0;
  bool from_end = false;
};

/// The items in the lists of `axis` that an index can name, if they are no others.
std::optional<Reach> reach_into_lists(const Module& module, NodeId index, NodeId axis, const Patience& patience = {});

}  // namespace tracefuse::detail
