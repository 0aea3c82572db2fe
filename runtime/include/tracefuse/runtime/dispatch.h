#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tracefuse/runtime/registry.h"

// The rules that decide whom to ask, for eager calls and for the nodes of a graph alike.
namespace tracefuse::detail {

/// A back end that offers an op.
struct Candidate {
  const Nplike* nplike = nullptr;
  /// Those of its version, if that has its own.
  std::vector<std::string> primary_types{};
  /// Its place in the user's order, if it has one.
  std::optional<std::size_t> preference{};
  /// Which of the sets of types it matched.
  std::size_t matched = 0;
  /// Set if it is not to be asked, or not again.
  std::optional<Outcome> outcome{};

  void skip(std::string reason) { outcome = {nplike->name(), Outcome::Verdict::skipped, std::move(reason)}; }
};

/// The back ends that offer an op. Those that compile offer every built-in one, but are not listed while opt-in.
/// It warns, once, of names in TRACEFUSE_BACKEND_ORDER that are no back end's.
std::vector<Candidate> find_candidates(const Registry& registry, std::string_view op, const Preferences& preferences);

/// Lower for a narrower match. A back end matches if one type is primary, and each other is primary or secondary.
std::variant<int, WillNotHandle> match(std::span<const std::string> primary, std::span<const std::string> secondary,
                                       std::span<const ArrayType> types);

/// The candidates in the order to ask them: by the user's order, declared priorities, narrower types, and name. Those
/// that are blocked or opt-in, or match none of the sets of types, come last, with the reason. A later set is narrower.
/// Throws ValueError for a cycle of priorities among the others.
std::vector<Candidate> rank(const Registry& registry, std::vector<Candidate> candidates,
                            const std::vector<std::vector<ArrayType>>& type_sets, const Preferences& preferences);

/// Skips the candidates that only a fallback would reach, if the preferences forbid one.
void limit_fallback(std::vector<Candidate>& candidates, const Preferences& preferences);

/// Asks the candidates in turn until one does not decline, and gives its position, if there is one. `decision` gets
/// every outcome, also if `attempt` throws.
std::optional<std::size_t> ask(std::span<const Candidate> candidates,
                               const std::function<Refusal(const Candidate&)>& attempt, Decision& decision);

/// As `ask`, for a call that is made now. The decision is recorded in `context`. Throws UnsupportedError, with every
/// reason, if all decline.
void dispatch(std::span<const Candidate> candidates, const std::function<Refusal(const Candidate&)>& attempt,
              const DispatchContext& context, Decision& decision);

/// Loads a candidate's version of an op for `use`. One that cannot be loaded declines.
Refusal with_implementation(const Registry& registry, const Candidate& candidate, std::string_view op,
                            const std::function<Refusal(const Implementation&)>& use);

}  // namespace tracefuse::detail
