#pragma once

#include <functional>
#include <optional>
#include <set>

#include "appender.h"
#include "expressions.h"

namespace tracefuse::detail {

/// Walks lists in step, one in each lane, since a loop for each short list would lose its time to its exit.
class ShortLists {
 public:
  /// The formula's item at `position` of each lane's list, in the lanes where it `is_there`.
  using Visit = std::function<void(loop::Value item, const Size& position, loop::Value is_there)>;

  ShortLists(Context& context, NodeId axis, NodeId formula);

  /// Whether the formula only computes on columns and its row's values. Lanes then load several items at once.
  [[nodiscard]] bool reads_runs() const { return !columns_.empty(); }
  /// Runs `body` with a list of at most `longest` items in each lane, and gives the rows of the others. The `length` is
  /// an int32. A list may come first with a length of zero, and then again. It uses the temporaries 0 and 1.
  Appender in_lanes(int span, std::int64_t longest,
                    const std::function<void(const Size& row, loop::Value length)>& body);
  /// For use in that `body`.
  void walk(const Size& row, loop::Value length, const Visit& visit);

 private:
  /// A node, which is read at the item's own position or through a match with other lists.
  using Use = std::pair<NodeId, std::optional<NodeId>>;

  bool find_uses();

  Context& context_;
  loop::Builder& builder_;
  NodeId axis_;
  NodeId formula_;
  std::set<Use> columns_;
  /// The gathers that repeat a value of the row.
  std::set<NodeId> row_values_;
  Context::Bounds rows_;
};

}  // namespace tracefuse::detail
