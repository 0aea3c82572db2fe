#include "plan_buffers.h"

#include <algorithm>

#include "views.h"

namespace tracefuse::detail {

void allocate_results(const Module& module, const PipelinePlan& plan, Device device, Frame& frame) {
  for (const NodeId node : plan.results) {
    std::vector<std::int64_t> shape = frame.evaluate(module.type(node).shape);
    if (!plan.overwrite || plan.overwrite->node != node) {
      frame.values[node] = Buffer::allocate(module.type(node).dtype, std::move(shape), device);
      continue;
    }
    const bool takes = plan.overwrite->may_take && frame.values[plan.overwrite->base].owner.use_count() == 1;
    const Buffer base = operand_buffer(module, plan.overwrite->base, {}, frame);
    frame.values[node] = reshaped(takes ? base : packed_copy(base), std::move(shape));
  }
}

Buffer operand_buffer(const Module& module, NodeId operand, const std::set<NodeId>& views, const Frame& frame) {
  const Node& node = module[operand];
  if (views.contains(operand)) return strided_view(node, operand_buffer(module, node.operands[0], views, frame), frame);
  const Buffer& stored = frame.values[operand];
  if (node.op == Op::input) return stored.swapped || Layout::of(stored).byte_strides ? packed_copy(stored) : stored;
  // What a GPU has joined still has the shape of its room.
  Buffer buffer = Buffer::borrow(stored.data, stored.dtype, frame.evaluate(node.type.shape), stored.device);
  buffer.owner = stored.owner;
  return buffer;
}

std::int64_t bytes_of_partials(const PipelinePlan& plan, const Frame& frame) {
  Size bytes = 0;
  for (const Partial& partial : plan.partials) {
    if (!partial.is_of_pieces) bytes = bytes + partial.count * item_size(partial.dtype);
  }
  return frame.evaluate(bytes);
}

std::vector<std::int64_t> first_words(const PipelinePlan& plan, const Frame& frame, std::int64_t tasks) {
  std::vector<std::int64_t> words(range_word(static_cast<int>(plan.spans.size())) + plan.parameters.size());
  words[Word::task_count] = tasks;
  words[Word::part_count] = 1;
  std::ranges::transform(plan.parameters, words.end() - std::ssize(plan.parameters),
                         [&](const Parameter& parameter) { return parameter.value_in(frame); });
  return words;
}

void release_buffers(const PipelinePlan& plan, Frame& frame) {
  for (const NodeId node : plan.released) frame.values[node] = {};
}

}  // namespace tracefuse::detail
