#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "value.h"

namespace tracefuse::detail {

/// NumPy's broadcasting of dense nodes to one shape.
std::vector<NodeId> broadcast_dense(Recorder& recorder, const std::vector<NodeId>& nodes);
/// The sizes that `own` must have for `stretch`: 1, or those of `shape`.
Shape stretched_sizes(Recorder& recorder, Shape own, const Shape& shape);

/// Stretches dimensions of 1, and requires the others to be as in `shape`.
NodeId stretch(Recorder& recorder, NodeId node, const Shape& shape);

/// Several arrays' items at one depth, as many in each. Single numbers stand for any number of items.
struct Level {
  std::vector<Columns> operands;
  Size length;
  int depth = 1;
  /// False under a None, where nothing may raise.
  std::optional<NodeId> reached{};
  /// Whether dimensions align right, as in NumPy, once all that are left are regular.
  bool aligns_right = false;
};

/// Gives the result for a level, or nothing to go deeper.
using LevelAction = std::function<std::optional<Columns>(const Level&)>;

/// Awkward's broadcasting: descends through all operands together, until `action` ends it.
/// Dimensions align left, unless `like_numpy` and all are regular.
Value broadcast_lists(Recorder& recorder, const std::vector<Value>& operands, const LevelAction& action,
                      bool like_numpy = true);
Columns descend(Recorder& recorder, const Level& top, const LevelAction& action);
/// The common axis of the operands that are lists, and everything as items of it.
std::pair<NodeId, Level> enter_lists(Recorder& recorder, const Level& level, bool stretch_ones = true);

}  // namespace tracefuse::detail
