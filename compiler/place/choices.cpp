#include "choices.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracefuse/runtime/calls.h"
#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {
namespace {

const CompilingNplike* as_compiler(const Candidate& candidate) {
  return dynamic_cast<const CompilingNplike*>(candidate.nplike);
}

// For a node that goes to a GPU though its operands are on none.
Device usual_gpu(const Module& module) {
  for (const auto* ports : {&module.inputs, &module.outputs}) {
    for (const Port& port : *ports) {
      if (!port.type.device().is_host()) return port.type.device();
    }
  }
  return Device::cuda();
}

// A graph's values are plain arrays, and can also be given as the caller's kind where that lives.
std::vector<std::vector<ArrayType>> type_sets(const DispatchContext& context, Device::Kind kind) {
  std::vector<std::vector<ArrayType>> sets{{ArrayType::plain(kind)}};
  if (context.callers_type && std::ranges::count(context.callers_type->devices, kind) > 0)
    sets.push_back({context.callers_type->type});
  return sets;
}

// No data moves that the placed graph does not show, so a call that is declined later stays on its device.
std::vector<Candidate> for_each_run(std::vector<Candidate> candidates, const Decision& decision,
                                    const std::function<Device(const Candidate&)>& device_of, Device chosen) {
  for (std::size_t position = 0; position < candidates.size(); ++position) {
    Candidate& candidate = candidates[position];
    if (decision.outcomes[position].verdict == Outcome::Verdict::declined)
      candidate.outcome = decision.outcomes[position];
    if (!candidate.outcome && device_of(candidate) != chosen)
      candidate.skip(fmt::format("it would compute on {}", device_of(candidate).str()));
  }
  return candidates;
}

}  // namespace

std::string Site::str() const {
  return device.is_host() ? nplike->name() : fmt::format("{}:{}", nplike->name(), device.ordinal());
}

Candidates::Candidates(Registry& registry, const std::optional<std::string>& backend, DispatchContext context)
    : registry_(registry), context_(std::move(context)) {
  if (!backend) return;
  const std::size_t colon = backend->find(':');
  pinned_ = &registry.named(backend->substr(0, colon));
  if (colon != std::string::npos) {
    if (!pinned_->computes_on(Device::Kind::cuda))
      throw ValueError(fmt::format("there is no backend '{}', as {} uses no GPU", *backend, pinned_->name()));
    pinned_gpu_ = Device("cuda" + backend->substr(colon));
  }
  context_.preferences = {.prioritize = {pinned_->name()}};
}

std::vector<Candidate> Candidates::offering(const Question& question) const {
  std::vector<Candidate> candidates = find_candidates(registry_, question.op, context_.preferences);
  std::erase_if(candidates, [&](const Candidate& each) {
    return (is_pinned() && each.nplike != pinned_) || (question.only_compilers && as_compiler(each) == nullptr);
  });
  for (Candidate& each : candidates) {
    // As in an eager call, an op's own body is the widest match.
    if (each.nplike->name() == default_backend && !parse_op(question.op)) each.primary_types = {"@numpy:ndarray"};
  }
  return candidates;
}

const std::vector<Candidate>& Candidates::ranked(const Question& question) const {
  if (const auto found = ranked_.find(question); found != ranked_.end()) return found->second;
  std::vector<Candidate> here = offering(question);
  const auto others = std::ranges::stable_partition(
      here, [&](const Candidate& each) { return each.nplike->computes_on(question.kind); });
  const Device::Kind other_kind = question.kind == Device::Kind::host ? Device::Kind::cuda : Device::Kind::host;
  const std::vector<Candidate> elsewhere =
      rank(registry_, {others.begin(), others.end()}, type_sets(context_, other_kind), context_.preferences);
  here.erase(others.begin(), others.end());

  std::vector<Candidate> all =
      rank(registry_, std::move(here), type_sets(context_, question.kind), context_.preferences);
  all.insert(all.end(), elsewhere.begin(), elsewhere.end());
  std::ranges::stable_sort(all, {}, [](const Candidate& each) { return each.preference.value_or(SIZE_MAX); });
  limit_fallback(all, context_.preferences);
  if (is_pinned() && all.empty()) all.emplace_back(Candidate{pinned_}).skip("it does not offer " + question.op);
  return ranked_[question] = std::move(all);
}

bool Candidates::is_offered(Op op) const {
  if (!can_be_offered(op)) return false;
  const auto does_not_compile = [](const Candidate& each) { return as_compiler(each) == nullptr; };
  return std::ranges::any_of(offering({std::string(info(op).name), Device::Kind::host, false}), does_not_compile);
}

Choice Candidates::decide(const Module& module, NodeId id, Device device, bool only_compilers,
                          const SizeValues& known) const {
  const Node& node = module[id];
  const std::string op = node.name();
  const std::vector<Candidate>& candidates = ranked({op, device.kind(), only_compilers});
  const auto device_of = [&](const Candidate& candidate) {
    if (pinned_gpu_) return *pinned_gpu_;
    if (candidate.nplike->computes_on(device.kind())) return device;
    return device.is_host() ? usual_gpu(module) : Device();
  };
  const auto attempt = [&](const Candidate& candidate) -> Refusal {
    if (const CompilingNplike* compiler = as_compiler(candidate); compiler != nullptr && parse_op(op))
      return node.callee ? std::nullopt : compiler->refusal(module, id);
    return with_implementation(registry_, candidate, op, [&](const Implementation& implementation) {
      return implementation.accepts ? implementation.accepts(describe_call(module, id, device_of(candidate), known))
                                    : std::nullopt;
    });
  };

  Choice choice{.site = {}, .reason = {}, .decision = {only_compilers ? op : describe_call(module, id, device).place}};
  const std::optional<std::size_t> position = ask(candidates, attempt, choice.decision);
  if (!position) {
    if (!only_compilers) context_.record(choice.decision);
    const bool is_unknown = node.callee && !parse_op(op) && !registry_.is_defined(op);
    node.fail(
        ErrorKind::unsupported,
        fmt::format("no backend takes this {}{} ({}){}", op, node.callee ? "" : " of " + node.type.str(),
                    choice.decision.summary(), is_unknown ? "; define the op before the program is compiled" : ""));
  }
  const Candidate& chosen = candidates[*position];
  choice.site = {chosen.nplike, device_of(chosen), node.callee ? std::optional(id) : std::nullopt};
  if (is_pinned()) choice.reason = "the program is pinned to it";
  else if (chosen.preference) choice.reason = "it is prioritized";
  else if (choice.site.device != device) choice.reason = fmt::format("nothing on {} takes it", device.str());
  if (node.callee) choice.candidates = for_each_run(candidates, choice.decision, device_of, choice.site.device);
  return choice;
}

Choice Candidates::choose(const Module& module, NodeId id, Device device, std::string reason) const {
  Choice choice = decide(module, id, device, module[id].op != Op::call, {});
  if (choice.reason.empty()) choice.reason = std::move(reason);
  return choice;
}

Choice Candidates::offer(const Module& module, NodeId id, Device device, const SizeValues& known) const {
  return decide(module, id, device, false, known);
}

}  // namespace tracefuse::detail
