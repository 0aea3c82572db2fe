#pragma once

#include "tracefuse/runtime/lazy_array.h"

namespace tracefuse::detail {

/// The positions that a slice names along an axis of `size`.
Range range_of(const Slice& slice, std::int64_t size);
/// Composes a subscript into a selection. Throws IndexError.
void apply_subscript(Selection& selection, std::span<const LazyKey> keys, Indexing indexing);

}  // namespace tracefuse::detail
