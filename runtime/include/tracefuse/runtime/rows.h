#pragma once

#include <span>
#include <vector>

#include "tracefuse/runtime/array.h"

// Cutting and joining arrays of any type, on their device.
namespace tracefuse::detail {

/// An array of that type whose buffers hold nothing.
Array placeholder(const Type& type);
/// The same type with another length.
Type with_length(const Type& type, const Size& length);
/// A view of some rows of an array of Awkward's kind.
Array slice_rows(const Array& array, std::int64_t first, std::int64_t count);
/// Joins arrays of one type. Only NumPy's kind has an `axis` to choose. Absent buffers stay so.
Array concatenate_arrays(std::span<const Array> pieces, std::size_t axis = 0);

}  // namespace tracefuse::detail
