#include "choices.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "tracefuse/runtime/calls.h"
#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {
namespace {

// For a node that goes to a GPU though its operands are on none.
Device usual_gpu(const Module& module) {
  for (const auto* ports : {&module.inputs, &module.outputs}) {
    for (const Port& port : *ports) {
      if (!port.type.device().is_host()) return port.type.device();
    }
  }
  return Device::cuda();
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

std::vector<bool> flags_of(const std::vector<NodeId>& nodes, const std::vector<bool>& by_node) {
  std::vector<bool> flags(nodes.size());
  for (std::size_t position = 0; position < nodes.size(); ++position) flags[position] = by_node[nodes[position]];
  return flags;
}

std::vector<bool> Candidates::find_callers_values(const Module& module) const {
  std::vector<bool> is_callers(module.size());
  if (!context_.callers_type) return is_callers;
  for (const std::size_t input : context_.callers_type->inputs) is_callers[module.inputs.at(input).parts.at(0)] = true;
  for (NodeId id = 0; id < module.size(); ++id) {
    for (const NodeId operand : module[id].operands) is_callers[id] = is_callers[id] || is_callers[operand];
  }
  return is_callers;
}

Candidates::Question Candidates::question_of(const Module& module, const Node& node, Device device,
                                             const std::vector<bool>& is_callers) {
  Question question{node.name(), device.kind()};
  const std::span<const NodeId> arguments = arguments_of(node);
  for (std::size_t position = 0; position < arguments.size(); ++position) {
    if (node.callee && std::ranges::count(node.callee->ignored, static_cast<std::int64_t>(position)) > 0) continue;
    if (is_callers[position]) question.has_callers = true;
    else if (!module.type(arguments[position]).shape.empty()) question.has_plain = true;
  }
  return question;
}

// Any operand can be given as a plain array, and one of the caller's also as its own type where that lives.
std::vector<std::vector<ArrayType>> Candidates::type_sets(const Question& question, Device::Kind kind) const {
  std::vector<std::vector<ArrayType>> sets{{ArrayType::plain(kind)}};
  if (question.has_callers && std::ranges::count(context_.callers_type->devices, kind) > 0) {
    sets.push_back({context_.callers_type->type});
    if (question.has_plain) sets.back().push_back(ArrayType::plain(kind));
  }
  return sets;
}

std::vector<Candidate> Candidates::offering(const Question& question) const {
  std::vector<Candidate> candidates = find_candidates(registry_, question.op, context_.preferences);
  std::erase_if(candidates, [&](const Candidate& each) {
    return (is_pinned() && each.nplike != pinned_) || (question.only_compilers && as_compiler(each.nplike) == nullptr);
  });
  return candidates;
}

const std::vector<Candidate>& Candidates::ranked(const Question& question) const {
  if (const auto found = ranked_.find(question); found != ranked_.end()) return found->second;
  std::vector<Candidate> here;
  std::vector<Candidate> elsewhere;
  for (Candidate& each : offering(question))
    (each.nplike->computes_on(question.kind) ? here : elsewhere).push_back(std::move(each));
  const Device::Kind other_kind = question.kind == Device::Kind::host ? Device::Kind::cuda : Device::Kind::host;

  std::multimap<std::size_t, Candidate> by_preference;
  for (const auto& [candidates, kind] : {std::pair(here, question.kind), std::pair(elsewhere, other_kind)}) {
    for (const Candidate& each : rank(registry_, candidates, type_sets(question, kind), context_.preferences))
      by_preference.emplace(each.preference.value_or(SIZE_MAX), each);
  }
  std::vector<Candidate> all;
  std::ranges::copy(std::views::values(by_preference), std::back_inserter(all));
  limit_fallback(all, context_.preferences);
  if (is_pinned() && all.empty()) all.emplace_back(Candidate{pinned_}).skip("it does not offer " + question.op);
  return ranked_[question] = std::move(all);
}

bool Candidates::is_offered(Op op) const {
  if (!can_be_offered(op)) return false;
  const auto does_not_compile = [](const Candidate& each) { return as_compiler(each.nplike) == nullptr; };
  return std::ranges::any_of(offering({std::string(info(op).name)}), does_not_compile);
}

Choice Candidates::decide(const Module& module, NodeId id, Device device, const Question& question,
                          const SizeValues& known) const {
  const Node& node = module[id];
  const std::string& op = question.op;
  const std::vector<Candidate>& candidates = ranked(question);
  const auto device_of = [&](const Candidate& candidate) {
    if (pinned_gpu_) return *pinned_gpu_;
    if (candidate.nplike->computes_on(device.kind())) return device;
    return device.is_host() ? usual_gpu(module) : Device();
  };
  const auto attempt = [&](const Candidate& candidate) -> Refusal {
    if (const CompilingNplike* compiler = as_compiler(candidate.nplike); compiler != nullptr && parse_op(op))
      return node.callee ? std::nullopt : compiler->refusal(module, id);
    return with_implementation(registry_, candidate, op, [&](const Implementation& implementation) {
      return implementation.accepts ? implementation.accepts(describe_call(module, id, device_of(candidate), known))
                                    : std::nullopt;
    });
  };

  Choice choice{
      .site = {}, .reason = {}, .decision = {question.only_compilers ? op : describe_call(module, id, device).place}};
  const std::optional<std::size_t> position = ask(candidates, attempt, choice.decision);
  if (!position) {
    if (!question.only_compilers) context_.record(choice.decision);
    node.fail(ErrorKind::unsupported,
              fmt::format("no backend takes this {}{} ({}){}", op, node.callee ? "" : " of " + node.type.str(),
                          choice.decision.summary(),
                          candidates.empty() ? "; define the op before the program is compiled" : ""));
  }
  const Candidate& chosen = candidates[*position];
  choice.site = {chosen.nplike, device_of(chosen), node.callee ? std::optional(id) : std::nullopt};
  if (is_pinned()) choice.reason = "the program is pinned to it";
  else if (chosen.preference) choice.reason = "it is prioritized";
  else if (choice.site.device != device) choice.reason = fmt::format("nothing on {} takes it", device.str());
  if (node.callee) choice.candidates = for_each_run(candidates, choice.decision, device_of, choice.site.device);
  return choice;
}

Choice Candidates::choose(const Module& module, NodeId id, Device device, std::string reason,
                          const std::vector<bool>& is_callers) const {
  const Node& node = module[id];
  Choice choice = node.callee ? offer(module, id, device, is_callers, {})
                              : decide(module, id, device, {node.name(), device.kind(), true}, {});
  if (choice.reason.empty()) choice.reason = std::move(reason);
  return choice;
}

Choice Candidates::offer(const Module& module, NodeId id, Device device, const std::vector<bool>& is_callers,
                         const SizeValues& known) const {
  Choice choice = decide(module, id, device, question_of(module, module[id], device, is_callers), known);
  choice.is_callers = is_callers;
  return choice;
}

}  // namespace tracefuse::detail
