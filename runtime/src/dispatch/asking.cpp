// Asking candidates in turn, and noting what each one says.

#include <fmt/core.h>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/dispatch.h"

namespace tracefuse::detail {

std::optional<std::size_t> ask(std::span<const Candidate> candidates,
                               const std::function<Refusal(const Candidate&)>& attempt, Decision& decision) {
  for (const Candidate& candidate : candidates)
    decision.outcomes.push_back(candidate.outcome.value_or(Outcome{candidate.nplike->name()}));
  for (std::size_t position = 0; position < candidates.size(); ++position) {
    if (candidates[position].outcome) continue;
    Outcome& outcome = decision.outcomes[position];
    outcome.verdict = Outcome::Verdict::failed;  // stays so if it throws
    const Refusal refusal = attempt(candidates[position]);
    outcome.verdict = refusal ? Outcome::Verdict::declined : Outcome::Verdict::chosen;
    if (!refusal) return position;
    outcome.reason = refusal->reason;
  }
  return std::nullopt;
}

void dispatch(std::span<const Candidate> candidates, const std::function<Refusal(const Candidate&)>& attempt,
              const DispatchContext& context, Decision& decision) {
  std::optional<std::size_t> chosen;
  try {
    chosen = ask(candidates, attempt, decision);
  } catch (...) {
    context.record(decision);
    throw;
  }
  context.record(decision);
  if (!chosen)
    throw UnsupportedError(fmt::format("{}: no backend takes this call ({})", decision.subject, decision.summary()));
}

Refusal with_implementation(const Registry& registry, const Candidate& candidate, std::string_view op,
                            const std::function<Refusal(const Implementation&)>& use) {
  const auto found = registry.versions().find(*candidate.nplike, op);
  if (const auto* refusal = std::get_if<WillNotHandle>(&found)) return *refusal;
  return use(*std::get<const Implementation*>(found));
}

}  // namespace tracefuse::detail
