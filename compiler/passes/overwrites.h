#pragma once

#include "schedule.h"

namespace tracefuse::detail {

/// Decides which updates write into the buffer of their base, and what must be stored so that they can.
class Overwrites {
 public:
  /// `is_root` grows while the stored nodes are chosen.
  Overwrites(const Region& region, Schedule& schedule, std::vector<bool>& is_root);

  /// Makes an update an overwrite, unless a formula is better as far as the roots are known.
  void consider(NodeId update);
  /// Whether the window seems to be at least half of the base.
  [[nodiscard]] bool is_large(const Node& update) const;
  /// Stores what would read an overwrite's base while it is being written, or afterwards.
  void clear_way(NodeId update);

 private:
  [[nodiscard]] bool has_buffer(NodeId id) const { return is_root_[id] || schedule_.is_stored[id]; }
  [[nodiscard]] NodeId base_of(NodeId update) const;
  [[nodiscard]] bool is_free_after(NodeId base, NodeId update) const;
  [[nodiscard]] bool reads_elsewhere(NodeId update, std::size_t operand) const;

  const Region& region_;
  const Module& module_;
  Schedule& schedule_;
  std::vector<bool>& is_root_;
  std::vector<std::vector<NodeId>> users_;
  /// By node: its last user, or that of a view which only spreads or reshapes it.
  std::vector<NodeId> last_read_;
  /// By node: how many updates of small windows a formula for it would choose among.
  std::vector<int> choices_;
};

}  // namespace tracefuse::detail
