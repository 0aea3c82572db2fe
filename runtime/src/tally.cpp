#include "tally.h"

namespace tracefuse::detail {

Tally::Tally(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t blocks)
    : weights_(plan.spans.size()), blocks_(static_cast<double>(blocks)) {
  for (const JoinedColumn& column : plan.columns) {
    if (!plan.spans[column.span].block_relative) continue;
    weights_[column.span] +=
        static_cast<double>(frame.evaluate(column.width)) * item_size(module.type(column.node).dtype);
  }
}

Tally::Bytes Tally::add(const std::vector<std::int64_t>& words) {
  double own = 0;
  for (int span = 0; span < std::ssize(weights_); ++span)
    own += weights_[span] * static_cast<double>(extent_of(span, words));
  const double so_far = bytes_ += own;
  return {so_far, so_far * blocks_ / static_cast<double>(++blocks_added_)};
}

}  // namespace tracefuse::detail
