#pragma once

#include <map>
#include <memory>
#include <vector>

#include "context.h"
#include "list_formulas.h"

namespace tracefuse::detail {

/// Computes a node at a position from the stored nodes beneath it. This is where fusion happens.
/// It remembers values, so one serves a single loop body.
class Expressions {
 public:
  /// What an index holds. Where it is not valid it is none, and `at` may be anything.
  struct Position {
    Size at;
    loop::Value is_valid = loop::none;
  };

  /// Only lanes where `mask` holds read memory or fail.
  explicit Expressions(Context& context, loop::Value mask = loop::none)
      : Expressions(context, mask, std::make_shared<ListFormulas>(context)) {}

  loop::Value value(NodeId id, const Index& index);
  Position position(NodeId id, const Index& index);
  /// Computes a root of the current stage; later uses at this position take it from registers.
  loop::Value compute_root(NodeId id, const Index& index);
  /// Computes a root and stores it. For an overwrite, `index` is a position in its values.
  void store_root(NodeId id, const Index& index);
  void remember(NodeId id, const Index& index, loop::Value value) { values_.emplace(id, std::pair(index, value)); }
  ListFormulas& lists() { return *lists_; }
  /// What is left of a row's old list after its skipped items. The old axis is operand `at` of `node`.
  Context::Bounds sliced_list(const Node& node, std::size_t at, const Size& row);

 private:
  Expressions(Context& context, loop::Value mask, std::shared_ptr<ListFormulas> lists)
      : context_(context), builder_(context.builder), mask_(mask), lists_(std::move(lists)) {}

  loop::Value compute(NodeId id, const Index& index);
  loop::Value unrolled_reduction(const Node& node, const Index& index);
  loop::Value cast(const Node& node, const Index& index);
  loop::Value updated_item(const Node& node, const Index& index);
  void overwrite(NodeId id, const Index& index);
  loop::Value search(const Node& node, const Index& index);
  Position compute_position(NodeId id, const Index& index);
  Position pick(const Node& node, const Index& index);
  Size matched_position(NodeId id, const Size& item);
  loop::Value is_below(const Size& position, const Size& end);
  loop::Value to_value(const Position& position);
  /// The same, for only the lanes where `condition` holds too.
  Expressions& where(loop::Value condition);
  [[nodiscard]] bool has_no_items(NodeId id) const;
  loop::Value has_diagonal_items(const Node& restride);
  /// Where a view reads its operand.
  Index source_index(const Node& node, const Index& index);
  [[nodiscard]] Index reshaped(const Index& index, const Shape& to, const Shape& from) const;
  [[nodiscard]] const loop::Value* remembered(NodeId id, const Index& index) const;

  Context& context_;
  loop::Builder& builder_;
  loop::Value mask_;
  std::shared_ptr<ListFormulas> lists_;
  std::multimap<NodeId, std::pair<Index, loop::Value>> values_;
  std::map<loop::Value, std::unique_ptr<Expressions>> narrower_;
};

}  // namespace tracefuse::detail
