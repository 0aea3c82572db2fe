// A grid's lanes share no cache worth relying on, so a tile of each operand that lies across the results' rows is read
// along its own rows into scratch, and turned there.

#include <algorithm>
#include <set>

#include "expressions.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;

// Each needs a tile in scratch.
constexpr std::size_t most_turned_operands = 4;

class TransposingStage {
 public:
  TransposingStage(Context& context, const Stage& stage)
      : context_(context),
        builder_(context.builder),
        stage_(stage),
        side_(context.machine.lanes),
        along_(static_cast<int>(stage.domain.size()) - 1),
        index_(stage.domain.size()) {}

  /// Picks the first axis along which some operand is nearer in memory than along the last.
  bool choose_operands() {
    if (context_.pipeline.method != Method::fused || stage_.reduces || along_ < 1 || !is_wide(along_)) return false;
    const std::set<NodeId> candidates = operands();
    for (across_ = 0; across_ < along_; ++across_) {
      for (const NodeId id : candidates) {
        if (turned_.size() < most_turned_operands && is_wide(across_) && is_far(id, along_) && !is_far(id, across_))
          turned_.push_back(id);
      }
      if (!turned_.empty()) return true;
    }
    return false;
  }

  void lower(const std::string& comment) {
    for (const NodeId id : turned_) {
      const int number = static_cast<int>(tiles_.size());
      tiles_.push_back(context_.temporary(number, context_.module.type(id).dtype, Size(side_) * (side_ + 1)));
    }
    if (across_ == stage_.block_axis)
      context_.plan.least_rows = std::max<std::int64_t>(context_.plan.least_rows, side_);
    const bool is_shared = context_.pipeline.stages.size() == 1;
    if (is_shared) context_.plan.shared_run = stage_.domain[along_];
    builder_.stage(comment, [&] {
      const Context::Bounds columns = is_shared ? context_.share(range(along_), side_) : range(along_);
      over_other_axes(0, {across_, along_}, [&] {
        in_steps(range(across_),
                 [&](const auto& rows) { in_steps(columns, [&](const auto& part) { tile(rows, part); }); });
      });
    });
  }

 private:
  [[nodiscard]] bool is_wide(int axis) const { return stage_.domain[axis].constant().value_or(side_) >= side_ / 2; }
  [[nodiscard]] bool is_root(NodeId id) const { return std::ranges::count(stage_.roots, id) > 0; }

  // What the stage's arithmetic starts from. All of them have its shape.
  [[nodiscard]] std::set<NodeId> operands() const {
    std::set<NodeId> seen;
    std::set<NodeId> found;
    for (std::vector<NodeId> pending = stage_.roots; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      const Node& node = context_.module[id];
      const bool reads_pairs = node.op == Op::real || node.op == Op::imag;
      if (has(node.op, property::elementwise) && !reads_pairs && (is_root(id) || !context_.schedule.is_stored[id]))
        pending.insert(pending.end(), node.operands.begin(), node.operands.end());
      else found.insert(id);
    }
    return found;
  }

  loop::Value evaluate(Expressions& expressions, NodeId id) const {
    return is_root(id) ? expressions.compute_root(id, index_) : expressions.value(id, index_);
  }

  bool is_far(NodeId id, int axis) {
    const auto read = [&](const Size& position) {
      index_[axis] = position;
      Expressions expressions(context_);
      evaluate(expressions, id);
    };
    const auto loops = [&] {
      over_other_axes(0, {axis}, [&] { builder_.lanes(range(axis).begin, range(axis).end, usual_length, read); });
    };
    return builder_.try_stage(loops).far_accesses > 0;
  }

  [[nodiscard]] Context::Bounds range(int axis) const {
    return axis == stage_.block_axis ? context_.bounds(stage_.span) : Context::Bounds{0, stage_.domain[axis]};
  }

  void over_other_axes(int axis, const std::set<int>& excluded, const std::function<void()>& body) {
    while (excluded.contains(axis)) ++axis;
    if (axis > along_) {
      body();
      return;
    }
    builder_.serial(range(axis).begin, range(axis).end, usual_length, [&](const Size& position) {
      index_[axis] = position;
      over_other_axes(axis + 1, excluded, body);
    });
  }

  void in_steps(const Context::Bounds& whole, const std::function<void(const Context::Bounds&)>& body) {
    const auto step = [&](const Size& first) { body({first, Size::min(first + side_, whole.end)}); };
    builder_.serial(whole.begin, whole.end, 1, step, side_);
  }

  void sweep(int outer, const Context::Bounds& serial, int inner, const Context::Bounds& lanes,
             const std::function<void(Expressions&)>& body) {
    builder_.serial(serial.begin, serial.end, side_, [&](const Size& line) {
      builder_.lanes_once(lanes.begin, lanes.end, [&](const Size& position) {
        index_[outer] = line;
        index_[inner] = position;
        Expressions expressions(context_);
        body(expressions);
      });
    });
    builder_.barrier();
  }

  void tile(const Context::Bounds& rows, const Context::Bounds& columns) {
    // The extra item on each line puts a column's items in different banks.
    const auto cell = [&] { return (index_[along_] - columns.begin) * (side_ + 1) + index_[across_] - rows.begin; };
    sweep(along_, columns, across_, rows, [&](Expressions& expressions) {
      for (std::size_t i = 0; i < turned_.size(); ++i)
        builder_.store(tiles_[i], cell(), evaluate(expressions, turned_[i]));
    });
    sweep(across_, rows, along_, columns, [&](Expressions& expressions) {
      for (std::size_t i = 0; i < turned_.size(); ++i)
        expressions.remember(turned_[i], index_, builder_.load(tiles_[i], cell()));
      for (const NodeId root : stage_.roots) expressions.store_root(root, index_);
    });
  }

  Context& context_;
  Builder& builder_;
  const Stage& stage_;
  int side_;
  /// The results' last axis, and the one along which the turned operands lie.
  int along_;
  int across_ = 0;
  Index index_;
  std::vector<NodeId> turned_;
  std::vector<int> tiles_;
};

}  // namespace

bool lower_transposing_stage(Context& context, const Stage& stage, const std::string& comment) {
  TransposingStage transposing(context, stage);
  if (!transposing.choose_operands()) return false;
  transposing.lower(comment);
  return true;
}

}  // namespace tracefuse::detail
