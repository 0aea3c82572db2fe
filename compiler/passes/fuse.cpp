#include <algorithm>

#include "locality.h"
#include "schedule.h"
#include "updates.h"

namespace tracefuse::detail {
namespace {

// LLVM's time grows faster than a function's size, and a loop with many results runs out of registers.
constexpr std::size_t most_stages = 64;
constexpr std::size_t most_nodes = 1000;
constexpr std::size_t most_roots = 12;
// What moves further ahead is held for long, and an unrolled loop has thousands of pipelines to try.
constexpr int farthest_pipeline = 16;
// An axis this short gives too few blocks for the threads.
constexpr std::int64_t short_axis = 16;
// A grid makes room for all rows that could pass a filter. Wider rows wait until their number is known.
constexpr std::int64_t widest_filtered_row = 16;

// A constant, or the most that a slice such as `[:2]` keeps.
std::optional<std::int64_t> known_bound(const Size& size) {
  if (const auto constant = size.constant()) return constant;
  const Atom& atom = *size.terms()[0].factors[0];
  if (atom.kind != Atom::Kind::min || size != Size::min(atom.left, atom.right)) return std::nullopt;
  return atom.left.constant() ? atom.left.constant() : atom.right.constant();
}

int choose_block_axis(const Shape& domain) {
  int longest = no_axis;
  std::int64_t length = 1;
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    const std::int64_t size = known_bound(domain[axis]).value_or(short_axis + 1);
    if (size > short_axis) return axis;
    if (size > length) std::tie(longest, length) = std::pair(axis, size);
  }
  return longest;
}

// Each is checked on every call. Of two alike, only the first could fail.
void add_once(std::vector<Obligation>& obligations, Obligation added) {
  const auto demand = [](const Obligation& each) { return std::tie(each.kind, each.count, each.left, each.right); };
  if (std::ranges::find(obligations, demand(added), demand) == obligations.end())
    obligations.push_back(std::move(added));
}

class Fuser {
 public:
  Fuser(const Region& region, Schedule& schedule)
      : region_(region), module_(*region.module), schedule_(schedule), last_use_(module_.size()) {
    for (NodeId id = 0; id < module_.size(); ++id) {
      for (const NodeId operand : module_[id].operands) last_use_[operand] = id;
    }
    for (const NodeId root : schedule.roots) {
      if (module_[root].op == Op::parents) parents_[module_[root].operands[0]] = root;
    }
  }

  void run() {
    // Tables come first, so that preparing one does not cut the work that looks things up in it.
    const std::vector<bool> is_for_table = module_.reachable(tables());
    for (const bool only_tables : {true, false}) {
      for (const NodeId root : schedule_.roots) {
        if (schedule_.home(root) == nullptr && (!only_tables || is_for_table[root])) place(root);
      }
    }
  }

 private:
  [[nodiscard]] std::vector<NodeId> tables() const {
    std::vector<NodeId> found;
    for (NodeId id = 0; id < module_.size(); ++id) {
      const Node& node = module_[id];
      if (node.op == Op::search || (node.op == Op::gather && module_[node.operands[1]].op == Op::as_index))
        found.push_back(node.operands[0]);
    }
    return found;
  }

  [[nodiscard]] Stage stage_for(NodeId root) const {
    const Node& node = module_[root];
    Stage stage{.roots = {root}, .domain = node.type.shape, .is_ragged = schedule_.loops_over_lists[root]};
    if (node.op == Op::reduce || node.op == Op::reduce_at || (stage.is_ragged && has(node.op, property::per_item)))
      stage.domain = module_.type(node.operands[0]).shape;
    if (node.op == Op::reduce_at) stage.reduced_axes = {0};
    stage.reduces = node.op == Op::reduce;
    if (stage.reduces) stage.reduced_axes = node.integers;
    if (schedule_.methods[root] == Method::routine) stage.domain.clear();
    if (schedule_.methods[root] == Method::overwrite) stage.domain = module_.type(node.operands[1]).shape;
    if (node.op == Op::update && ordered_axis(module_, node)) return stage;
    stage.block_axis = stage.is_ragged ? 0 : choose_block_axis(stage.domain);
    return stage;
  }

  // Lists of these items that a later node reads. Blocks that follow them let that node join the pipeline.
  [[nodiscard]] std::optional<NodeId> lists_of(const Size& items, NodeId root) const {
    const auto found = std::ranges::find_if(axes_, [&](NodeId axis) {
      return last_use_[axis] > root && module_.type(axis).target == items && module_.type(axis).rows() != items;
    });
    return found == axes_.end() ? std::nullopt : std::optional(*found);
  }

  bool reach_through_lists(Locality& locality, const Size& size, NodeId root) const {
    if (locality.span_of(size)) return true;
    const auto axis = lists_of(size, root);
    if (!axis || !reach_through_lists(locality, module_.type(*axis).rows(), root)) return false;
    locality.read(*axis, 0);
    return locality.adopt(*axis);
  }

  static void analyse(Locality& locality, const Stage& stage) {
    const NodeId root = stage.roots[0];
    if (stage.is_ragged) locality.add_ragged(root);
    else locality.add_dense(root, stage.block_axis);
  }

  static bool is_accumulated(const Stage& stage) {
    return std::ranges::count(stage.reduced_axes, stage.block_axis) > 0;
  }

  [[nodiscard]] bool has_bounded_room(const Stage& stage, const std::vector<Span>& spans) const {
    Size width = row_width(stage.domain, stage.block_axis);
    for (int span = stage.span; spans[span].block_relative; span = spans[span].parent) {
      if (spans[span].kind == Span::Kind::made && module_[spans[span].axis].op != Op::filter) return false;
      width = width * spans[span].factor;
    }
    return width.constant().value_or(widest_filtered_row + 1) <= widest_filtered_row;
  }

  bool try_pipeline(Stage stage, int number, const Partition& partition) {
    const NodeId root = stage.roots[0];
    Locality locality(region_, schedule_, number, partition);
    bool must_connect = false;
    if (stage.block_axis != no_axis) {
      const Size& size = stage.domain[stage.block_axis];
      must_connect = !reach_through_lists(locality, size, root);
      for (int span = 0; span < std::ssize(partition.spans) && !locality.span_of(size); ++span)
        locality.scale(span, size);
      stage.span = locality.span_of(size).value_or(no_axis);
      if (stage.span == no_axis) return false;
      // Blocks that number their items from zero can neither interleave them nor name a position among all.
      const bool interleaves = product(std::span(stage.domain).first(stage.block_axis)) != 1;
      const bool names_position = is_accumulated(stage) && finds_position(module_[root].reducer);
      const bool lacks_room = !schedule_.machine.follows_lists && !has_bounded_room(stage, locality.partition.spans);
      if (locality.partition.spans[stage.span].block_relative && (interleaves || names_position || lacks_room))
        return false;
    } else if (!partition.spans.empty()) {
      return false;
    }
    analyse(locality, stage);
    if (!locality.fits || locality.earliest_pipeline > number || (must_connect && !locality.is_connected)) return false;
    commit(std::move(stage), number, locality);
    return true;
  }

  void place(NodeId root) {
    const Stage stage = stage_for(root);
    const int count = static_cast<int>(partitions_.size());
    Partition own;
    if (stage.block_axis != no_axis) own.spans = {{.size = stage.domain[stage.block_axis]}};

    if (schedule_.methods[root] != Method::fused) {
      ensure(try_pipeline(stage, count, own), "a root fits a pipeline of its own");
      return;
    }
    Locality sources(region_, schedule_, count, own);
    analyse(sources, stage);
    const int reach = region_.tuning.fuses ? farthest_pipeline : 0;
    for (int number = std::max(sources.earliest_pipeline, count - reach); number < count; ++number) {
      const Pipeline& pipeline = schedule_.pipelines[number];
      const bool has_room =
          pipeline.method == Method::fused && pipeline.stages.size() < most_stages && pipeline.size < most_nodes;
      if (has_room && try_pipeline(stage, number, partitions_[number])) return;
    }
    Partition outermost = own;
    for (std::size_t step = 0; step < axes_.size() && !own.spans.empty(); ++step) {
      const auto axis = lists_of(outermost.spans[0].size, root);
      if (!axis) break;
      outermost.spans[0].size = module_.type(*axis).rows();
    }
    ensure(try_pipeline(stage, count, outermost) || try_pipeline(stage, count, own),
           "a stage fits a pipeline of its own");
  }

  static bool can_share(const Stage& stage, const Stage& other) {
    return !stage.is_ragged && !other.is_ragged && stage.domain == other.domain && other.roots.size() < most_roots &&
           (!stage.reduces || !other.reduces || stage.reduced_axes == other.reduced_axes);
  }

  void commit(Stage stage, int number, Locality& locality) {
    if (number == std::ssize(partitions_)) {
      partitions_.emplace_back();
      schedule_.pipelines.emplace_back();
    }
    Partition& partition = partitions_[number] = std::move(locality.partition);
    Pipeline& pipeline = schedule_.pipelines[number];
    pipeline.spans = partition.spans;
    for (Obligation& obligation : locality.obligations) add_once(pipeline.obligations, std::move(obligation));

    const NodeId root = stage.roots[0];
    const Node& node = module_[root];
    pipeline.method = schedule_.methods[root];
    pipeline.size += locality.size();
    Home home{number, locality.earliest_stage, no_axis, no_axis, is_accumulated(stage)};
    const bool has_own_items = stage.is_ragged && has(node.op, property::per_item) && !schedule_.machine.follows_lists;
    if (stage.block_axis != no_axis && !home.is_accumulated && !has_own_items && pipeline.method == Method::fused) {
      const auto before =
          std::ranges::count_if(stage.reduced_axes, [&](std::int64_t axis) { return axis < stage.block_axis; });
      home.block_axis = stage.block_axis - static_cast<int>(before);
      home.span = pipeline.span_of(node.type.shape[home.block_axis]).value();
    }
    while (home.stage < std::ssize(pipeline.stages) && !can_share(stage, pipeline.stages[home.stage])) ++home.stage;
    if (home.stage == std::ssize(pipeline.stages)) {
      pipeline.stages.push_back(std::move(stage));
    } else {
      Stage& shared = pipeline.stages[home.stage];
      shared.roots.push_back(root);
      if (stage.reduces) std::tie(shared.reduces, shared.reduced_axes) = std::pair(true, stage.reduced_axes);
    }
    pipeline.stages[home.stage].reads.merge(locality.reads);
    schedule_.homes[root] = home;
    if (node.type.is_axis() && node.op != Op::filter && node.op != Op::regular && schedule_.machine.follows_lists)
      axes_.push_back(root);

    // The loop that evaluates a filter also writes down which rows pass.
    if (const auto kept = parents_.find(root); kept != parents_.end() && node.op == Op::filter) {
      home.span = pipeline.span_of(node.type.target).value();
      schedule_.homes[kept->second] = home;
      pipeline.stages[home.stage].roots.push_back(kept->second);
      partition.local.insert(kept->second);
    }
  }

  const Region& region_;
  const Module& module_;
  Schedule& schedule_;
  std::vector<Partition> partitions_;
  std::vector<NodeId> last_use_;
  std::map<NodeId, NodeId> parents_;
  /// The axes placed so far whose variable lists blocks can follow.
  std::vector<NodeId> axes_;
};

}  // namespace

void fuse(const Region& region, Schedule& schedule) { Fuser(region, schedule).run(); }

}  // namespace tracefuse::detail
