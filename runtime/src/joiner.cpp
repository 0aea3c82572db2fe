#include "joiner.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>

#include "item_counts.h"
#include "memory_limit.h"
#include "memory_pool.h"

namespace tracefuse::detail {
namespace {

// A neighbour's block ends within tens of microseconds, sooner than a sleeping thread would wake.
constexpr int yields_before_sleep = 200;
// Untouched pages cost nothing, but a wild guess could be refused.
constexpr double largest_guess = 1 << 27;

}  // namespace

Joiner::Joiner(const Module& module, const PipelinePlan& plan, const Frame& frame, std::int64_t blocks, bool is_counted)
    : module_(module), plan_(plan), blocks_(blocks), totals_(plan.spans.size()) {
  for (const JoinedColumn& joined : plan.columns) {
    const ValueType& type = module.type(joined.node);
    const Span& span = plan.spans[joined.span];
    Column& column = columns_.emplace_back(Column{.buffer = {}, .lead = type.is_axis() ? 1 : 0});
    column.width = frame.evaluate(joined.width);
    const std::int64_t known = span.block_relative && !is_counted ? 0 : frame.evaluate(product(type.shape));
    column.buffer = Buffer::allocate(type.dtype, {column.lead + known});
    if (type.is_axis()) *static_cast<std::int64_t*>(column.buffer.data) = 0;
  }
}

void Joiner::await_turn(std::int64_t block) const {
  for (int tries = 0;; ++tries) {
    const std::int64_t turn = turn_.load(std::memory_order_acquire);
    if (turn == block) return;
    if (tries < yields_before_sleep) std::this_thread::yield();
    else turn_.wait(turn, std::memory_order_acquire);
  }
}

void Joiner::pass_turn() {
  turn_.fetch_add(1);
  turn_.notify_all();
}

void Joiner::skip(std::int64_t block) {
  await_turn(block);
  has_gap_ = true;
  pass_turn();
}

// The blocks so far predict the total, so that a column is rarely moved.
void Joiner::make_room(Column& column, std::int64_t used, std::int64_t wanted, std::int64_t block) {
  const DType dtype = column.buffer.dtype;
  const auto bytes_of = [&](std::int64_t items) {
    return static_cast<std::size_t>((Size(items) * item_size(dtype)).constant_term());
  };
  if (wanted <= column.buffer.count()) {
    claim_room(column.buffer.data, bytes_of(wanted));
    return;
  }
  const auto so_far = static_cast<double>(wanted);
  const double to_come = 1.25 * so_far * static_cast<double>(blocks_ - block - 1) / static_cast<double>(block + 1);
  auto spare = static_cast<std::int64_t>(std::min(to_come, std::max(so_far, largest_guess)));
  while (spare > 0 && bytes_of(wanted + spare) > memory_limit() / 8 * 7) spare /= 2;
  Buffer larger = Buffer::borrow(nullptr, dtype, {wanted + spare});
  larger.owner = allocate_room(bytes_of(wanted + spare));
  larger.data = larger.owner.get();
  claim_room(larger.data, bytes_of(wanted));
  const std::unique_lock lock(growth_);
  std::memcpy(larger.data, column.buffer.data, used * item_size(larger.dtype));
  column.buffer = std::move(larger);
}

void Joiner::join(std::int64_t block, const std::vector<std::int64_t>& words, const Scratch& scratch) {
  std::vector<std::int64_t> starts(plan_.spans.size());
  await_turn(block);
  if (has_gap_) {
    pass_turn();
    return;
  }
  std::ranges::copy(totals_, starts.begin());
  try {
    for (int span = 0; span < std::ssize(totals_); ++span)
      totals_[span] = add_items(totals_[span], extent_of(span, words));
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      Column& column = columns_[i];
      const int span = plan_.columns[i].span;
      make_room(column, column.lead + (starts[span] * column.width), column.lead + (totals_[span] * column.width),
                block);
    }
  } catch (...) {
    has_gap_ = true;
    pass_turn();
    throw;
  }
  pass_turn();

  const std::shared_lock lock(growth_);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const JoinedColumn& joined = plan_.columns[i];
    const Column& column = columns_[i];
    const std::int64_t item = item_size(column.buffer.dtype);
    const std::int64_t count = extent_of(joined.span, words) * column.width;
    const void* from = static_cast<const char*>(scratch.data(joined.slot)) + (column.lead * item);
    void* to = static_cast<char*>(column.buffer.data) + ((column.lead + (starts[joined.span] * column.width)) * item);
    if (joined.rebase) {
      const auto* positions = static_cast<const std::int64_t*>(from);
      std::transform(
          positions, positions + count, static_cast<std::int64_t*>(to),
          [base = starts[*joined.rebase]](std::int64_t position) { return position < 0 ? position : position + base; });
    } else {
      std::memcpy(to, from, count * item);
    }
  }
}

void Joiner::finish(Frame& frame) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const NodeId node = plan_.columns[i].node;
    std::vector<std::int64_t> shape = frame.evaluate(module_.type(node).shape);
    shape[0] += columns_[i].lead;
    Buffer& result = frame.values[node] = Buffer::borrow(columns_[i].buffer.data, columns_[i].buffer.dtype, shape);
    result.owner = columns_[i].buffer.owner;
  }
}

}  // namespace tracefuse::detail
