#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tracefuse/ir/interner.h"
#include "tracefuse/trace.h"

namespace tracefuse::detail {

/// Builds the graph of one trace, and knows which numbers the caller's sizes and scalars determine.
class Recorder {
 public:
  /// An op on float16 or complex operands is composed of those that the graph has.
  NodeId add(Node node);
  NodeId add(Op op, std::vector<NodeId> operands) { return add({.op = op, .operands = std::move(operands)}); }
  NodeId input(ValueType type, bool is_guardable = false, std::optional<Scalar> example = std::nullopt);
  /// An op that counts its items under a new symbol.
  NodeId make_lists(Op op, std::vector<NodeId> operands, std::vector<std::int64_t> integers = {});

  NodeId fill(const Scalar& value, const Shape& shape = {});
  NodeId number(const Size& size);
  NodeId positions(const Size& length);
  NodeId regular(const Size& rows, const Size& size);
  /// A size that is known once `number`, a single int64, has been computed.
  Size size_of(NodeId number);
  /// These add no node where nothing would change.
  NodeId cast(NodeId value, DType to);
  NodeId view(Op op, NodeId value, const Shape& to);

  /// By value, since adding a node moves the others.
  [[nodiscard]] ValueType type(NodeId id) const { return module.type(id); }
  [[nodiscard]] DType dtype(NodeId id) const { return module.type(id).dtype; }
  [[nodiscard]] Shape shape(NodeId id) const { return module.type(id).shape; }

  /// A symbol that is not in use, named after `stem`.
  Size new_symbol(const std::string& stem);

  [[nodiscard]] std::optional<Scalar> example(NodeId id) const { return examples_[id]; }
  [[nodiscard]] bool is_guardable(NodeId id) const { return guardable_[id]; }
  /// The example's value, with a guard that the number keeps it.
  Scalar guarded_value(NodeId id);
  /// Passes `value` on if `holds`, and fails otherwise: now if that is known, else before a call, else in it.
  NodeId require(NodeId holds, const Failure& failure, NodeId value);
  /// As `require`, for an array of one axis: the error names the first position that fails, or its entry in `rows`.
  NodeId require_rows(NodeId holds, const Failure& failure, NodeId value, std::optional<NodeId> rows = std::nullopt);
  /// Guards that two sizes are equal, if that can be known before a call. A `conform` checks the rest.
  void require_equal(const Size& a, const Size& b, const Failure& failure);
  /// Whether a size is 1, or is so in the example and can be guarded.
  bool is_one(const Size& size);
  /// Whether it has grown as sizes do that a loop slices and joins again and again, doubling their text each time.
  [[nodiscard]] static bool is_intricate(const Size& size);
  /// Its example's value under a guard, where it has one, and otherwise the size itself.
  Size pinned(const Size& size);
  /// The size with its example's value, for messages.
  [[nodiscard]] std::string describe(const Size& size) const;

  [[noreturn]] void fail(ErrorKind kind, const std::string& message) const;

  Module module;
  std::set<std::string> symbols;
  SizeValues example_sizes;
  /// The symbols that count the items in the lists of the arguments.
  std::set<std::string> item_counts;
  /// The dotted name of each axis of the arguments.
  std::map<NodeId, std::string> list_names;
  /// The sizes that each was broadcast from, where only the data tell which of them is 1. All are in text.
  std::map<std::string, std::set<std::string>> broadcast_sources;
  Locator locator;
  /// The user's call that is being recorded.
  std::shared_ptr<const Origin> origin;
  bool is_finished = false;
  /// The body of a loop or the arm of a branch that is being recorded, and whether it runs at all.
  struct Region {
    int number = 0;
    std::optional<NodeId> is_reached{};
  } region;
  int regions = 0;
  /// Whether a write has gone through a reshape that is a view only of contiguous arguments.
  bool relies_on_row_major = false;
  /// Arguments are all number 0.
  int variables = 1;
  /// A write to memory that the variables in this range may share.
  struct Overwrite {
    int first_variable = 0;
    int end_variable = 0;
    std::shared_ptr<const Origin> origin;
  };
  std::multimap<NodeId, Overwrite> overwritten;

 private:
  std::optional<NodeId> compose_float16(Node node);
  void guard(NodeId id, const Scalar& expected, const Failure& failure);

  Interner interner_;
  std::vector<std::optional<Scalar>> examples_;
  std::vector<bool> guardable_;
  /// Whether a number is the same in every call, and so needs no guard.
  std::vector<bool> is_fixed_;
  std::set<NodeId> guarded_;
  std::map<std::string, int> next_suffix_;
};

}  // namespace tracefuse::detail
