#pragma once

#include "value.h"

// Eagerly, an Awkward array can share memory with a NumPy array that it was made from, or that was made from it.
// Whether it does depends on its layout, so a write cannot be followed. What may have seen one is refused from then on.
namespace tracefuse::detail {

/// Notes that `made`, an Awkward array, may keep the memory of an operand that is NumPy's.
void note_lent(Variable& operand, const Value& made);
/// Notes that a NumPy array may be the memory of the Awkward array that it was made from.
void note_borrowed(Variable& made);
void note_write(Variable& written);
/// Throws UnsupportedError, which names the write.
void refuse_if_overwritten(const Variable& variable);

}  // namespace tracefuse::detail
