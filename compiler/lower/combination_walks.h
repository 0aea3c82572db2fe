#pragma once

#include <functional>
#include <map>
#include <set>

#include "appender.h"
#include "expressions.h"

namespace tracefuse::detail {

/// Loops over the combinations of lists, in order, that neither store nor search for their members.
class CombinationWalks {
 public:
  /// `expressions` knows the members of the combination `item`, which exists in the lanes of `mask`.
  using Visit = std::function<void(Expressions& expressions, const Size& item, loop::Value mask)>;

  CombinationWalks(Context& context, NodeId combinations);

  /// Some combinations of one list. In a run only the last member changes, so lanes read neighbours.
  void in_runs(const Size& row, const Context::Bounds& items, const Visit& visit);

  /// Whether `formula`, which has a value for each combination, can be computed with a list in each lane.
  [[nodiscard]] bool suits_lanes(NodeId formula) const;
  /// Takes the short lists out of `pending`, and runs `body` with a row in each lane, those of like length together.
  /// It uses the temporaries from 1 on.
  void take_by_length(int span, const Appender& pending, NodeId formula, const loop::Builder::Body& body);
  /// All combinations of each lane's list, for use in that `body`.
  void in_lanes(const Size& row, const Visit& visit);

 private:
  /// What the loops over members share.
  struct Step {
    Size row;
    Size longest;
    /// The variable that counts each lane's combinations. It is negative until that lane's list begins.
    loop::Value position;
    const Visit& visit;
  };

  [[nodiscard]] std::set<NodeId> member_values(NodeId formula) const;
  Size list_offset(const Size& row) { return context_.offset(lists_, row); }
  Index first_members(const Size& row, const Size& item);
  void start_next_run(const std::vector<loop::Value>& chosen, const Index& members, const Size& list_end);
  Appender sort_by_length(int span, const Appender& pending);
  Size in_tile(const Size& place) { return (place * context_.machine.lanes) + builder_.lane(); }
  void choose_members(const Step& step, Index& places);

  Context& context_;
  loop::Builder& builder_;
  NodeId axis_;
  NodeId lists_;
  std::int64_t chosen_;
  /// The least distance between neighbouring members: 0 with replacement, and otherwise 1.
  std::int64_t gap_;
  /// The formula's gathers by a member, and for each column that they read, its items in each lane's list.
  std::set<NodeId> gathers_;
  std::map<NodeId, int> tiles_;
};

}  // namespace tracefuse::detail
