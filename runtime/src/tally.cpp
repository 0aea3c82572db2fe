#include "tally.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "memory_limit.h"

namespace tracefuse::detail {
namespace {

// Counting does some work twice. From this part of what is left on, it saves more: moving a column, or filling it in
// vain.
constexpr double counted_part = 1.0 / 8;
// Asking what is left would take a noticeable part of the time for less.
constexpr double smallest_counted = 16 << 20;

constexpr std::int64_t fewest_in_run = 64;
constexpr std::int64_t fewest_sampled = 512;
constexpr std::int64_t most_sampled = 1 << 15;
// A sample must promise twice the memory, and one block may promise only this part of it. By Chernoff's bound, a result
// that fits is then refused with a chance below (e/4)^128, or 1e-21.
constexpr double most_promised_by_block = 1.0 / 128;

std::int64_t blocks_in_run(std::int64_t blocks) { return std::max(fewest_in_run, blocks / most_sampled); }

}  // namespace

std::vector<std::int64_t> draw_sample(std::int64_t blocks) {
  const std::int64_t length = blocks_in_run(blocks);
  if (blocks / length < fewest_sampled) return {};
  std::vector<std::int64_t> sample(blocks / length);
  // The same call must always end the same way.
  std::mt19937_64 random(blocks);
  std::uniform_int_distribution<std::int64_t> place(0, length - 1);
  for (std::int64_t run = 0; run < std::ssize(sample); ++run) sample[run] = (run * length) + place(random);
  return sample;
}

Tally::Tally(const Module& module, const PipelinePlan& plan, const Frame& frame, const Tuning& tuning,
             std::int64_t blocks, Pass pass)
    : pass_(pass),
      blocks_(blocks),
      weights_(plan.spans.size()),
      refused_bytes_(pass == Pass::growing ? 0 : capped_memory_limit()),
      counted_bytes_(tuning.counted_bytes) {
  for (const JoinedColumn& column : plan.columns) {
    if (!plan.spans[column.span].block_relative) continue;
    weights_[column.span] +=
        static_cast<double>(frame.evaluate(column.width)) * item_size(module.type(column.node).dtype);
  }
}

void Tally::add(const std::vector<std::int64_t>& words) {
  double own = 0;
  for (int span = 0; span < std::ssize(weights_); ++span)
    own += weights_[span] * static_cast<double>(extent_of(span, words));
  const auto limit = static_cast<double>(refused_bytes_);
  if (pass_ == Pass::sampling)
    own = std::min(own * static_cast<double>(blocks_in_run(blocks_)), limit * most_promised_by_block) / 2;
  const double so_far = bytes_ += own;
  if (pass_ == Pass::growing) {
    if (looks_vast(so_far * static_cast<double>(blocks_) / static_cast<double>(++blocks_added_))) throw LooksVast();
  } else if (so_far > limit) {
    throw MemoryError(fmt::format("cannot allocate a result of more than {} bytes", refused_bytes_));
  }
}

bool Tally::looks_vast(double likely_bytes) {
  if (counted_bytes_) return likely_bytes >= static_cast<double>(*counted_bytes_);
  if (likely_bytes < smallest_counted) return false;
  std::call_once(asked_, [&] { bytes_left_ = memory_left(); });
  return likely_bytes >= static_cast<double>(bytes_left_) * counted_part;
}

}  // namespace tracefuse::detail
