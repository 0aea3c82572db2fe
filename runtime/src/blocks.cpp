#include "blocks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tracefuse::detail {
namespace {

// Whole vectors at any width, and aligned starts for them.
constexpr std::int64_t row_multiple = 16;
// How far a cut may be from its goal, in blocks. Each further step of the search for it would miss the cache.
constexpr double leeway = 0.25;
// Items that only pass through a reduction of their lists need no room in the cache, and fewer blocks cost less.
constexpr double weight_in_passing = 0.25;

bool only_passes_items(const PipelinePlan& plan) {
  for (int span = 0; span < std::ssize(plan.spans); ++span) {
    if (!plan.work[span].empty() && std::ranges::count(plan.spans, span, &Span::parent) == 0) return false;
  }
  return true;
}

}  // namespace

Blocks::Blocks(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t block_work) {
  if (plan.spans.empty()) return;
  rows_ = frame.evaluate(plan.spans[0].size);
  const bool passes_items = only_passes_items(plan);
  for (std::size_t i = 0; i < plan.spans.size(); ++i) {
    const Span& span = plan.spans[i];
    Measure& measure = measures_.emplace_back(Measure{.parent = span.parent, .factor = frame.evaluate(span.factor)});
    if (plan.work[i].empty() && passes_items) measure.weight = weight_in_passing;
    for (const Size& items : plan.work[i])
      measure.weight = std::max(measure.weight, static_cast<double>(frame.evaluate(items)));
    if (span.kind == Span::Kind::listed) {
      measure.offsets = &frame.values[module.storage(span.axis)];
      measure.start = integer_at(*measure.offsets, 0);
      measure.items = frame.evaluate(span.size);
    }
  }
  if (rows_ == 0) return;

  const double total = work_before(rows_);
  const double blocks = std::clamp(std::ceil(total / static_cast<double>(block_work)), 1.0, static_cast<double>(rows_));
  if (std::ranges::any_of(measures_, &Measure::offsets)) {
    count_ = static_cast<std::int64_t>(blocks);
    work_per_block_ = total / blocks;
    return;
  }
  rows_per_block_ =
      std::max(plan.least_rows, static_cast<std::int64_t>(std::ceil(static_cast<double>(rows_) / blocks)));
  if (rows_per_block_ > row_multiple)
    rows_per_block_ = (rows_per_block_ + row_multiple - 1) / row_multiple * row_multiple;
  count_ = (rows_ + rows_per_block_ - 1) / rows_per_block_;
}

// Lists that blocks make are taken to be as many as their parents. Offsets are not checked yet, hence the clamp.
std::int64_t Blocks::position(int span, std::int64_t row) const {
  const Measure& measure = measures_[span];
  if (measure.parent < 0) return row;
  const std::int64_t outer = position(measure.parent, row);
  if (measure.offsets == nullptr) return outer * measure.factor;
  return std::clamp(integer_at(*measure.offsets, outer), measure.start, measure.start + measure.items) - measure.start;
}

double Blocks::work_before(std::int64_t row) const {
  double work = 0;
  for (int span = 0; span < std::ssize(measures_); ++span)
    work += measures_[span].weight * static_cast<double>(position(span, row));
  return work;
}

std::int64_t Blocks::first_row(std::int64_t block) const {
  if (block == 0) return 0;
  if (block == count_) return rows_;
  if (rows_per_block_ > 0) return block * rows_per_block_;
  const double goal = work_per_block_ * static_cast<double>(block);
  std::pair<std::int64_t, double> low{0, 0};
  std::pair<std::int64_t, double> high{rows_, work_per_block_ * static_cast<double>(count_)};
  while (high.first - low.first > 1 && high.second - low.second > work_per_block_ * leeway) {
    const std::int64_t middle = std::midpoint(low.first, high.first);
    const double work = work_before(middle);
    (work < goal ? low : high) = {middle, work};
  }
  return high.first;
}

}  // namespace tracefuse::detail
