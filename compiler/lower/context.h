#pragma once

#include <map>
#include <optional>
#include <vector>

#include "../passes/schedule.h"
#include "builder.h"

namespace tracefuse::detail {

/// A position along each axis.
using Index = std::vector<Size>;

/// The row-major position. The outermost size is never used, as a block may not know it.
Size ravel(const Index& index, const Shape& shape);
Index unravel(const loop::Builder& builder, Size flat, const Shape& shape);

/// What the stages of one pipeline share while they are lowered: their block's bounds, and the way to each buffer.
class Context {
 public:
  struct Bounds {
    Size begin;
    Size end;
  };

  Context(const Region& lowered, const Schedule& whole, int number, PipelinePlan& filled);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  [[nodiscard]] const Bounds& bounds(int span) const { return bounds_.at(span).value(); }
  /// Finds the bounds that follow from those already known and the stages before `stage`.
  void extend_bounds(int stage);
  void set_bounds(int span, const Bounds& bounds);

  /// This group's part of a range, in whole `multiple`s. All of it, unless items are dealt out evenly.
  Bounds share(const Bounds& range, std::int64_t multiple);

  /// Its home, if it lives in this pipeline's scratch.
  [[nodiscard]] const Home* scratch_home(NodeId id) const;
  /// Makes room for a root that lives in scratch.
  void allocate(NodeId id, std::optional<Size> rows = std::nullopt);
  /// Scratch that lasts for one stage, which numbers its own from zero.
  /// It has an item for each position of `span` in this block.
  int row_temporary(int number, int span);
  /// A grid can size only a constant `count`.
  int temporary(int number, DType dtype, const Size& count);
  int memory(NodeId id);
  /// The memories of a reduction's partial states.
  std::vector<int> partials(NodeId root);
  /// A position in `memory(id)`.
  Size address(NodeId id, const Index& index);

  loop::Value load(NodeId id, const Index& index, loop::Value mask = loop::none);
  [[nodiscard]] bool has_adjacent_items(NodeId column) const;
  /// As `Builder::load_from_run`, for a column with adjacent items.
  loop::Value load_from_run(NodeId column, const Size& first, int place);
  /// As `address`, for the real part of a complex number, or with 1 for its imaginary part.
  Size component_address(NodeId id, const Index& index, int component);
  /// Does nothing for a root that no other stage reads.
  void store(NodeId id, const Index& index, loop::Value value);
  /// Where a row's list starts; the next row gives where it stops.
  Size offset(NodeId axis, const Size& row, loop::Value mask = loop::none);
  /// The rows of an axis that this block may read.
  [[nodiscard]] Bounds readable_rows(NodeId axis) const;
  /// As `store` for neighbouring items that are written in order, which lets it overwrite those that follow.
  void store_in_order(NodeId id, const Size& item, loop::Value value);

  void fail_if(loop::Value condition, FailureSite site, loop::Value row = loop::none);

  const Region& region;
  const Module& module;
  const Schedule& schedule;
  const Machine& machine;
  const int pipeline_number;
  const Pipeline& pipeline;
  PipelinePlan& plan;
  loop::Builder builder;

 private:
  loop::Value as_declared(NodeId id, loop::Value stored);
  int argument(const Parameter& parameter);

  std::vector<std::optional<Bounds>> bounds_;
};

}  // namespace tracefuse::detail
