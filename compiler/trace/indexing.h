#pragma once

#include <span>

#include "expr.h"
#include "value.h"

namespace tracefuse::detail {

/// The positions that a slice picks from an axis of `length`.
struct Range {
  Size start;
  Size count;
  std::int64_t step = 1;
};

Range resolve_slice(Recorder& recorder, const Slice& slice, const Size& length);
/// A position that may count from the end, as a range of one. Requires it to be in bounds.
Range resolve_position(Recorder& recorder, const Size& position, const Size& length);
NodeId slice(Recorder& recorder, NodeId node, std::span<const Range> ranges);

/// The keys of a subscript, and the tracers among it and them.
struct KeyList {
  KeyList(const TypeTracer& array, std::span<const Key> keys);

  std::vector<Operand> operands;
  std::vector<Key::Item> items;
};

/// NumPy's subscripts. First operands lead from the result back to `node`.
NodeId index_dense(const Call& call, NodeId node, std::span<const Key::Item> items);
Value index_awkward(const Call& call, const Value& array, std::span<const Key::Item> items);

/// Whether something stands between the positions and arrays of a subscript.
bool advanced_keys_are_apart(std::span<const Key::Item> items);
/// Throws unless it holds booleans or integers.
Value read_key(const Call& call, const TypeTracer& key);
/// Positions that may count from the end, as counted from the start. They must be in bounds where they are `reached`.
Expr checked_positions(Expr positions, Expr lengths, std::optional<NodeId> reached = std::nullopt,
                       std::optional<NodeId> rows = std::nullopt);

}  // namespace tracefuse::detail
