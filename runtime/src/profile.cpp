#include "tracefuse/runtime/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "plan_buffers.h"
#include "stopwatch.h"

namespace tracefuse {
namespace detail {

struct TimingLog {
  std::map<std::tuple<std::string, std::string, std::string>, KernelTiming> kernels;
};

namespace {

struct OpenLogs {
  std::mutex mutex;
  std::vector<TimingLog*> logs;
};

// Never destroyed: other threads may still be running programs at exit.
OpenLogs& open_logs() {
  static auto* const instance = new OpenLogs;
  return *instance;
}

std::atomic<bool> is_any_open = false;

// A broadcast's items are in memory once.
std::int64_t bytes_of(const Buffer& buffer) {
  if (buffer.is_absent() || buffer.count() == 0) return 0;
  const auto [begin, end] = byte_range(buffer);
  return std::min(buffer.count() * item_size(buffer.dtype), end - begin);
}

bool is_among(const std::vector<NodeId>& nodes, NodeId node) { return std::ranges::count(nodes, node) > 0; }

}  // namespace

bool is_profiling() { return is_any_open.load(std::memory_order_relaxed); }

Stopwatch::Stopwatch(const Module& module, const PipelinePlan& plan, const Frame& frame, Device device)
    : module_(module), plan_(plan), frame_(frame) {
  if (!is_profiling()) return;
  KernelTiming& timing = timing_.emplace(KernelTiming{plan.work_done, plan.symbol, device.str(), 1});
  std::set<NodeId> operands;
  for (const Pointer& pointer : plan.pointers) {
    if (!pointer.is_partial && !is_among(plan.results, pointer.number)) operands.insert(pointer.number);
  }
  if (plan.routine) {
    for (NodeId operand : module[plan.routine->node].operands) {
      while (plan.routine->views.contains(operand)) operand = module[operand].operands[0];
      operands.insert(operand);
    }
  }
  for (const NodeId operand : operands) timing.bytes += bytes_of(frame.values[operand]);
  start_ = std::chrono::steady_clock::now();
}

void Stopwatch::stop() {
  if (!timing_) return;
  timing_->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  std::vector<NodeId> results = plan_.results;
  for (const JoinedColumn& column : plan_.columns) results.push_back(column.node);
  for (const NodeId result : results) {
    const ValueType& type = module_.type(result);
    timing_->bytes += product(type.shape).evaluate(frame_.sizes).value_or(0) * item_size(type.dtype);
  }
  const std::scoped_lock lock(open_logs().mutex);
  for (TimingLog* log : open_logs().logs) {
    const auto [entry, is_new] = log->kernels.try_emplace({timing_->work, timing_->symbol, timing_->device}, *timing_);
    if (is_new) continue;
    ++entry->second.calls;
    entry->second.seconds += timing_->seconds;
    entry->second.bytes += timing_->bytes;
  }
}

}  // namespace detail

using detail::open_logs;

Profile::Profile() : log_(std::make_unique<detail::TimingLog>()) {
  const std::scoped_lock lock(open_logs().mutex);
  open_logs().logs.push_back(log_.get());
  detail::is_any_open = true;
}

Profile::~Profile() { stop(); }

void Profile::stop() {
  const std::scoped_lock lock(open_logs().mutex);
  std::erase(open_logs().logs, log_.get());
  detail::is_any_open = !open_logs().logs.empty();
}

std::vector<KernelTiming> Profile::timings() const {
  std::vector<KernelTiming> all;
  const std::scoped_lock lock(open_logs().mutex);
  for (const auto& [key, timing] : log_->kernels) all.push_back(timing);
  std::ranges::sort(all, std::greater(), &KernelTiming::seconds);
  return all;
}

std::string Profile::str() const {
  std::string text =
      fmt::format("{:>10} {:>7} {:>10} {:>7}  {:6}  {}\n", "ms", "calls", "MB", "GB/s", "device", "kernel");
  for (const KernelTiming& each : timings()) {
    text += fmt::format("{:10.3f} {:7} {:10.2f} {:7.1f}  {:6}  {}{}\n", each.seconds * 1e3, each.calls,
                        static_cast<double>(each.bytes) / 1e6, each.bytes_per_second() / 1e9, each.device, each.work,
                        each.symbol.empty() ? "" : "  [" + each.symbol + "]");
  }
  return text;
}

}  // namespace tracefuse
