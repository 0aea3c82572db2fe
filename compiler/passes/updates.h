#pragma once

#include <set>

#include "tracefuse/ir/graph.h"

// What the passes ask about updates, and the pass that prepares them to run in place.
namespace tracefuse::detail {

/// Whether an update's window is all of one axis of its base, or of every axis.
bool covers_axis(const Module& module, const Node& update, std::size_t axis);
bool covers_base(const Module& module, const Node& update);
/// Whether each item can be computed where it is used, by choosing between the base and the values.
bool can_be_formula(const Module& module, const Node& update);
/// The axis along which a later item may replace an earlier one, so that their order matters.
std::optional<int> ordered_axis(const Module& module, const Node& update);

/// Gives updates, loops and branches memory that they may keep, and computes each written argument in its own memory.
/// `writable` has the inputs whose memory is contiguous, and ours to write.
Module own_buffers(const Module& module, const std::set<std::size_t>& writable);

}  // namespace tracefuse::detail
