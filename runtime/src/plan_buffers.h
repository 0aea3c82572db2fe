#pragma once

#include "tracefuse/runtime/pipeline.h"

// The buffers around one pipeline, on any device.
namespace tracefuse::detail {

/// Gives each of the plan's results its memory.
void allocate_results(const Module& module, const PipelinePlan& plan, Device device, Frame& frame);
/// An operand of a routine, or the base of an overwrite, viewed where it is.
Buffer operand_buffer(const Module& module, NodeId operand, const std::set<NodeId>& views, const Frame& frame);
/// What each task holds of accumulations.
std::int64_t bytes_of_partials(const PipelinePlan& plan, const Frame& frame);
/// A host kernel's words, but for those of its block.
std::vector<std::int64_t> first_words(const PipelinePlan& plan, const Frame& frame, std::int64_t tasks);
void release_buffers(const PipelinePlan& plan, Frame& frame);

}  // namespace tracefuse::detail
