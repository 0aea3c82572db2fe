#pragma once

#include <set>
#include <tuple>

#include "schedule.h"

namespace tracefuse::detail {

/// How a pipeline's blocks cut its dimensions.
struct Partition {
  std::vector<Span> spans;
  /// The axes and indices that lead from a block's rows only to items of the same block.
  std::set<NodeId> local;
};

/// Tests whether one root can be computed block by block in one pipeline, extending a copy of its partition as needed.
/// It follows the blocked axis down to each stored node: one of the same pipeline must be read within the block.
class Locality {
 public:
  Locality(const Region& region, const Schedule& schedule, int pipeline, Partition cut)
      : partition(std::move(cut)),
        module_(*region.module),
        tuning_(region.tuning),
        schedule_(schedule),
        pipeline_(pipeline) {}

  [[nodiscard]] std::optional<int> span_of(const Size& size) const;
  /// The span of a size that is a multiple of `parent`'s, unless the size is already cut otherwise.
  std::optional<int> scale(int parent, const Size& size);
  /// Cuts an axis's items along its rows, if they are not already cut otherwise.
  bool adopt(NodeId axis);

  /// `axis` is the root's blocked axis, or for a reduction its operand's.
  void add_dense(NodeId root, int axis);
  void add_ragged(NodeId root);
  /// Reads a node with `axis` cut into blocks, or whole.
  void read(NodeId id, int axis, bool same_position = false);

  /// How many nodes it has looked at.
  [[nodiscard]] std::size_t size() const { return visited_.size(); }

  Partition partition;
  bool fits = true;
  /// Whether it reads anything that this pipeline computes.
  bool is_connected = false;
  /// The root cannot join a stage before this one.
  int earliest_stage = 0;
  /// Nor a pipeline before this one.
  int earliest_pipeline = 0;
  std::set<NodeId> reads;
  std::vector<Obligation> obligations;

 private:
  void read_stored(NodeId id, int axis, bool same_position);
  void compute(NodeId id, int axis, bool same_position);
  void read_whole(const Node& node);
  /// Reads an axis within the block if that is `wanted` and blocks can follow its lists, and otherwise whole.
  bool read_lists(NodeId axis, bool wanted = true);
  /// Reads what an index is computed from. True if it stays within the block.
  bool read_index_formula(const Node& node, bool is_cut);
  void read_view(const Node& node, int axis);
  int reshaped_axis(const Shape& from, const Shape& to, int axis);
  bool read_sliced_rows(const Node& node, std::size_t first, bool is_cut);
  void need_value_of(const Size& size);
  void need_length(const Size& size, const Node& node);
  /// Has the host evaluate a number of items, since a kernel would not notice if it were negative or overflowed.
  void check_count(const Size& size, const Node& node);
  [[nodiscard]] Size at_most(const Size& size) const;
  [[nodiscard]] bool is_local(NodeId index) const;
  [[nodiscard]] bool is_known(const Size& size) const;
  [[nodiscard]] bool is_computed_here(NodeId id) const;
  [[nodiscard]] int base(int span) const;

  const Module& module_;
  const Tuning& tuning_;
  const Schedule& schedule_;
  int pipeline_;
  std::set<std::tuple<NodeId, int, bool>> visited_;
};

}  // namespace tracefuse::detail
