#pragma once

#include <functional>
#include <optional>
#include <set>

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
  /// Inside a loop over lanes of the `rows`. The `length` is an int32, and zero for a list that is left out.
  void walk(const Context::Bounds& rows, const Size& row, loop::Value length, const Visit& visit);

 private:
  /// A node, which is read at the item's own position or through a match with other lists.
  using Use = std::pair<NodeId, std::optional<NodeId>>;

  [[nodiscard]] std::set<Use> find_columns() const;

  Context& context_;
  loop::Builder& builder_;
  NodeId axis_;
  NodeId formula_;
  std::set<Use> columns_;
};

}  // namespace tracefuse::detail
