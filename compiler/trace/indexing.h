#pragma once

#include <span>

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

/// NumPy's subscripts: basic ones, and one boolean mask among them.
NodeId index_dense(const Call& call, NodeId node, std::span<const Key::Item> items);
Value index_awkward(const Call& call, const Value& array, std::span<const Key::Item> items);

/// A key's mask. Throws for the other arrays that NumPy and Awkward take as keys.
Value read_mask(const Call& call, const TypeTracer& key);

}  // namespace tracefuse::detail
