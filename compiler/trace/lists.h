#pragma once

#include <functional>

#include "value.h"

// The steps that Awkward's structural functions are composed of.
namespace tracefuse::detail {

/// The items at `index`, which holds positions among those of `columns`.
Columns take(Recorder& recorder, const Columns& columns, NodeId index);
/// The same items, counted by a size that must turn out equal.
Columns with_length(Recorder& recorder, const Columns& columns, const Size& length, const Size& wanted);
/// Lists under a None may hold anything. This empties those that are not `present`.
Columns emptied(Recorder& recorder, const Columns& list, NodeId present);
/// The same lists, typed as variable even if they are regular.
Columns as_variable(Recorder& recorder, const Columns& list);
/// Lists that may be None, as lists that are empty there.
Columns none_as_empty(Recorder& recorder, const Columns& list);
/// Removes the None of the outer axis.
Value without_none(Recorder& recorder, const Value& value);
/// Removes all lists and all None, or with `keep_none` only the None that stand for lists.
Value flattened(Recorder& recorder, const Value& value, bool keep_none);

/// The dimension, counted from the outside, that `axis` means in an array that may hold records.
int resolve_list_axis(const Recorder& recorder, const Value& value, int axis);
/// Replaces the lists that form dimension `axis`, which is at least 1, through all options and records.
Columns map_lists(Recorder& recorder, const Columns& columns, int axis,
                  const std::function<Columns(const Columns&)>& change);

}  // namespace tracefuse::detail
