#include "tracefuse/runtime/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "../cuda/gpu.h"
#include "tracefuse/runtime/array.h"

namespace tracefuse::detail {
namespace {

OpCall empty_call(const Node& node, Device device) {
  OpCall call{.op = node.callee ? offered_name(node.callee->name) : info(node.op).name, .device = device};
  if (node.callee) call.parameters = node.callee->parameters;
  const Origin origin = node.origin ? *node.origin : Origin{};
  call.place = Origin{origin.file, origin.line, {}}.describe(node.name());
  return call;
}

bool is_plain(const Buffer& buffer) {
  return Layout::of(buffer).is_packed() &&
         reinterpret_cast<std::uintptr_t>(buffer.data) % item_size(component_dtype(buffer.dtype)) == 0;
}

void fill_with_zeros(const Buffer& result) {
  const std::size_t bytes = result.count() * item_size(result.dtype);
  if (result.device.is_host()) std::memset(result.data, 0, bytes);
  else Gpu::of(result.device).zero(result.data, bytes);
}

// Later steps trust a result's type, and may overwrite it.
Buffer checked(const OpCall& call, std::size_t number, const Buffer& expected, const std::string& backend) {
  const Buffer& given = call.results[number];
  if (given.dtype != expected.dtype || given.shape != expected.shape || given.device != expected.device) {
    throw TypeError(fmt::format("{}: result {} from {} is {}, but the type rule says {}", call.place, number, backend,
                                Array(given).type().str(), Array(expected).type().str()));
  }
  const bool is_shared = given.is_read_only || !given.owner || given.owner.use_count() > 1;
  if (given.data == expected.data && is_plain(given)) return expected;
  if (!is_shared && is_plain(given)) return given;
  Buffer copy = packed_copy(given);
  if (!call.device.is_host()) Gpu::of(call.device).hold({given.owner});
  return copy;
}

class CallStep final : public Executable {
 public:
  CallStep(const Region& region, std::vector<Candidate> candidates, std::vector<bool> is_callers,
           FindImplementation find)
      : region_(region),
        node_((*region.module)[region.nodes.front()]),
        candidates_(std::move(candidates)),
        is_callers_(std::move(is_callers)),
        find_(std::move(find)) {}

  void run(Frame& frame) const override {
    std::vector<Buffer> results;
    for (const ValueType& type : node_.call_results())
      results.push_back(Buffer::allocate(type.dtype, frame.evaluate(type.shape), region_.device));
    if (node_.callee->is_conditional && !item_at(frame.values[node_.operands.back()], 0).as<bool>())
      std::ranges::for_each(results, fill_with_zeros);
    else dispatch_to(frame, results);
    for (const NodeId id : std::span(region_.nodes).subspan(1))
      frame.values[id] = results[(*region_.module)[id].integers[0]];
  }

  [[nodiscard]] std::string explain() const override {
    const std::scoped_lock lock(mutex_);
    return last_.outcomes.empty() ? ""
                                  : fmt::format("%{}: when it last ran: {}\n", region_.nodes.front(), last_.summary());
  }

 private:
  void dispatch_to(const Frame& frame, std::vector<Buffer>& results) const {
    OpCall call = empty_call(node_, region_.device);
    for (const NodeId operand : arguments_of(node_)) {
      const Buffer& value = frame.values[operand];
      call.operands.push_back(is_plain(value) ? value : packed_copy(value));
    }
    const auto attempt = [&](const Candidate& candidate) {
      return find_(candidate, [&](const Implementation& implementation) {
        call.results = results;
        call.is_callers = candidate.matched == callers_type_set ? is_callers_ : std::vector<bool>(is_callers_.size());
        Refusal refusal = implementation.accepts ? implementation.accepts(call) : std::nullopt;
        if (!refusal) refusal = implementation.run(call);
        if (!refusal) take_results(call, candidate.nplike->name(), results);
        return refusal;
      });
    };
    Decision decision{call.place};
    dispatch(candidates_, attempt, DispatchContext::current(), decision);
    const std::scoped_lock lock(mutex_);
    last_ = std::move(decision);
  }

  static void take_results(const OpCall& call, const std::string& backend, std::vector<Buffer>& results) {
    if (call.results.size() != results.size()) {
      throw TypeError(fmt::format("{}: {} gives {} results, but the type rule says {}", call.place, backend,
                                  call.results.size(), results.size()));
    }
    for (std::size_t number = 0; number < results.size(); ++number)
      results[number] = checked(call, number, results[number], backend);
  }

  Region region_;
  const Node& node_;
  std::vector<Candidate> candidates_;
  std::vector<bool> is_callers_;
  FindImplementation find_;

  mutable std::mutex mutex_;
  mutable Decision last_;
};

}  // namespace

std::span<const NodeId> arguments_of(const Node& node) {
  return std::span(node.operands).first(node.operands.size() - (node.callee && node.callee->is_conditional ? 1 : 0));
}

OpCall describe_call(const Module& module, NodeId id, Device device, const SizeValues& known) {
  const Node& node = module[id];
  const auto describe = [&](const ValueType& type) {
    Buffer buffer{.dtype = type.dtype, .device = device};
    for (const Size& size : type.shape) buffer.shape.push_back(size.evaluate(known).value_or(-1));
    return buffer;
  };
  OpCall call = empty_call(node, device);
  for (const NodeId operand : arguments_of(node)) call.operands.push_back(describe(module.type(operand)));
  for (const ValueType& type : node.callee ? node.call_results() : std::vector{node.type})
    call.results.push_back(describe(type));
  return call;
}

std::unique_ptr<Executable> make_call(const Region& region, std::vector<Candidate> candidates,
                                      std::vector<bool> is_callers, FindImplementation find) {
  return std::make_unique<CallStep>(region, std::move(candidates), std::move(is_callers), std::move(find));
}

}  // namespace tracefuse::detail
