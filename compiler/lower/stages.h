#pragma once

#include <string>

#include "context.h"

namespace tracefuse::detail {

/// Loops over a dense domain, in the order that is guessed to be fastest.
void lower_dense_stage(Context& context, const Stage& stage, const std::string& comment);
/// Turns the operands that lie across the results' rows, a tile at a time. False, with nothing built, if none do.
bool lower_transposing_stage(Context& context, const Stage& stage, const std::string& comment);
/// Merges each task's partial states of one accumulated root into its result.
void lower_merge(Context& context, NodeId root);

void lower_ragged_stage(Context& context, const Stage& stage, const std::string& comment);
/// Finds only those items of sorted lists that are read. False, with nothing built, unless they are a few at one end.
bool lower_list_selection(Context& context, const Stage& stage, const std::string& comment);
void lower_list_sort(Context& context, const Stage& stage, const std::string& comment);
void lower_scattered_reduction(Context& context, const Stage& stage, const std::string& comment);
void lower_list_reduction(Context& context, const Stage& stage, const std::string& comment);
/// The number of equal pieces among the items of a `reduce_lists`.
Size count_pieces(const Region& region, NodeId root);
/// Reduces each piece that lies within one list, so that all groups share the work on a very long list.
void lower_pieces(Context& context, NodeId root);

/// A guess at a length that is not known until run time.
constexpr double usual_length = 512;

}  // namespace tracefuse::detail
