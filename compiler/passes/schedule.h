#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail {

constexpr int no_axis = -1;

/// What scheduling and lowering need to know of a target.
struct Machine {
  /// The width that costs are guessed for. A CPU has no more.
  int lanes = 16;
  /// Thousands of groups of lanes run at once, each with a little scratch that is sized before the launch, and long
  /// loops are shared among them.
  bool is_grid = false;
  /// Whether a block holds all items of its rows' lists. If not, as on any grid, items are dealt out evenly and find
  /// their own rows.
  bool follows_lists = true;
};

std::optional<int> find_span(const std::vector<Span>& spans, const Size& size);
/// The items at each position along `block_axis`.
Size row_width(Shape shape, int block_axis);

/// How a root is computed. All but a fused one have a pipeline to themselves.
enum class Method : std::uint8_t {
  fused,
  /// An update that loops over its values, and writes them into the buffer of its base.
  overwrite,
  /// By a library.
  routine,
};

/// One fused loop over a block. Nodes that are not roots of any stage are computed inside the stages that use them.
struct Stage {
  std::vector<NodeId> roots;
  /// What a dense stage loops over. A ragged one loops over the lists of its span.
  Shape domain{};
  std::vector<std::int64_t> reduced_axes{};
  int block_axis = no_axis;
  int span = no_axis;
  bool is_ragged = false;
  bool reduces = false;
  /// The stored nodes that it reads.
  std::set<NodeId> reads{};
};

/// Stages in which each block of rows depends on that block alone, apart from earlier pipelines' results.
struct Pipeline {
  std::vector<Span> spans;
  std::vector<Stage> stages;
  std::vector<Obligation> obligations;
  Method method = Method::fused;
  /// How many nodes its stages compute.
  std::size_t size = 0;
  int scratch_slots = 0;
  std::vector<NodeId> released;

  [[nodiscard]] std::optional<int> span_of(const Size& size) const { return find_span(spans, size); }
  /// The span of an index's or an axis's items, where each block numbers them from zero.
  [[nodiscard]] std::optional<int> relative_target(const ValueType& type) const;
};

enum class Storage : std::uint8_t {
  /// Read only by the stage that computes it.
  registers,
  scratch,
  /// Left in scratch, and joined in main memory by the executor.
  joined,
  memory,
};

/// Where a stage's root is computed and kept.
struct Home {
  int pipeline = 0;
  int stage = 0;
  /// The axis of the node that blocks cut, and its span. An accumulation has none.
  int block_axis = no_axis;
  int span = no_axis;
  bool is_accumulated = false;
  Storage storage = Storage::registers;
  int slot = 0;
};

/// How a region runs.
struct Schedule {
  Machine machine;
  /// By node: whether it is a ragged op with a loop over lists, as opposed to a formula for each item.
  std::vector<bool> loops_over_lists;
  /// By node: whether it counts in lists by a running count over all their items, with no loop over any one list.
  std::vector<bool> counts_by_running;
  /// By node.
  std::vector<Method> methods;
  /// The overwrites that read what they would have replaced, and so need a copy of their base.
  std::set<NodeId> reads_own_base;
  /// By node: whether it is read from a buffer, as opposed to computed where it is used.
  std::vector<bool> is_stored;
  /// By node: whether its buffer must outlive the region.
  std::vector<bool> is_kept;
  /// Results that are another result's buffer under a new shape, with that other.
  std::vector<std::pair<NodeId, NodeId>> aliases;
  /// Constants with several values, which are read like inputs.
  std::vector<NodeId> tables;
  std::vector<NodeId> roots;
  std::vector<Pipeline> pipelines;
  std::map<NodeId, Home> homes;

  [[nodiscard]] const Home* home(NodeId id) const;
  /// The stored node beneath views that are not.
  [[nodiscard]] NodeId viewed_buffer(const Module& module, NodeId id) const;
};

/// Chooses what to store, fuses it into pipelines and plans its buffers.
Schedule make_schedule(const Region& region, const Machine& machine);
std::vector<KernelListing> list_pipelines(const Module& module, const Schedule& schedule);
std::string to_text(const Module& module, const Schedule& schedule);

/// Decides `is_stored` and `roots`: a node is stored if it needs a loop of its own, or is too costly to repeat.
void choose_stored_nodes(const Region& region, Schedule& schedule);
/// Puts each root in the earliest pipeline and stage that it can run in.
void fuse(const Region& region, Schedule& schedule);
/// Keeps each root as near the processor as its readers allow, and reuses what is no longer read.
void plan_buffers(const Region& region, Schedule& schedule);

}  // namespace tracefuse::detail
