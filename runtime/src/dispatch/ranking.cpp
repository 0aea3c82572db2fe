// The order in which candidates are asked.

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/compiling_nplike.h"
#include "tracefuse/runtime/dispatch.h"

namespace tracefuse::detail {
namespace {

using Names = std::set<std::string>;

std::optional<int> narrowest(std::span<const std::string> patterns, const ArrayType& type) {
  std::optional<int> best;
  for (const std::string& pattern : patterns) {
    if (const auto looseness = type.looseness(pattern)) best = std::min(best.value_or(*looseness), *looseness);
  }
  return best;
}

/// A candidate that is to be asked.
struct Match {
  Candidate candidate;
  int looseness = 0;
  Names types{};
  /// All that it is declared to come before, directly or through others.
  Names followers{};

  [[nodiscard]] const std::string& name() const { return candidate.nplike->name(); }

  [[nodiscard]] bool is_narrower_than(const Match& other) const {
    if (candidate.matched != other.candidate.matched) return candidate.matched > other.candidate.matched;
    if (looseness != other.looseness) return looseness < other.looseness;
    return types != other.types && std::ranges::includes(other.types, types);
  }
};

std::optional<Match> find_match(Candidate& candidate, const std::vector<std::vector<ArrayType>>& type_sets) {
  const Manifest& manifest = candidate.nplike->manifest();
  const auto& primary = candidate.primary_types.empty() ? manifest.primary_types : candidate.primary_types;
  std::string reason;
  // One that takes any type has no use for a narrower set.
  for (std::size_t set = primary[0] == any_type ? 1 : type_sets.size(); set-- > 0;) {
    const auto found = match(primary, manifest.secondary_types, type_sets[set]);
    if (const auto* looseness = std::get_if<int>(&found)) {
      candidate.matched = set;
      Names types(primary.begin(), primary.end());
      types.insert(manifest.secondary_types.begin(), manifest.secondary_types.end());
      return Match{candidate, *looseness, std::move(types)};
    }
    if (reason.empty()) reason = std::get<WillNotHandle>(found).reason;
  }
  candidate.skip(reason);
  return std::nullopt;
}

void find_followers(const Registry& registry, std::vector<Match>& matches) {
  std::multimap<std::string, std::string> precedes;
  for (const Nplike* nplike : registry.all()) {
    for (const std::string& other : nplike->manifest().before) precedes.emplace(nplike->name(), other);
    for (const std::string& other : nplike->manifest().after) precedes.emplace(other, nplike->name());
  }
  for (Match& each : matches) {
    for (std::vector<std::string> pending{each.name()}; !pending.empty();) {
      auto [edge, end] = precedes.equal_range(pending.back());
      pending.pop_back();
      for (; edge != end; ++edge) {
        if (each.followers.insert(edge->second).second) pending.push_back(edge->second);
      }
    }
  }
}

[[noreturn]] void refuse_cycle(const std::vector<Match>& matches) {
  std::vector<std::string> names;
  for (const Match& each : matches) {
    if (each.followers.contains(each.name())) names.push_back(each.name());
  }
  throw ValueError(fmt::format(
      "the declared priorities of the back ends {} form a cycle; mend a manifest, or prioritize or block one",
      fmt::join(names, ", ")));
}

// `matches` are sorted by name.
std::vector<Match>::iterator first_to_ask(std::vector<Match>& matches) {
  const auto preferred = std::ranges::min_element(
      matches, {}, [](const Match& each) { return each.candidate.preference.value_or(SIZE_MAX); });
  if (preferred->candidate.preference) return preferred;
  std::vector<const Match*> ready;
  for (const Match& each : matches) {
    const auto precedes = [&](const Match& other) { return &other != &each && other.followers.contains(each.name()); };
    if (std::ranges::none_of(matches, precedes)) ready.push_back(&each);
  }
  if (ready.empty()) refuse_cycle(matches);
  const auto is_narrowest = [&](const Match* each) {
    return std::ranges::none_of(ready, [&](const Match* other) { return other->is_narrower_than(*each); });
  };
  return matches.begin() + (*std::ranges::find_if(ready, is_narrowest) - matches.data());
}

void warn_of_unknown_names(const Registry& registry) {
  static std::atomic_flag has_checked;
  if (has_checked.test_and_set()) return;
  const Preferences& given = DispatchContext::of_environment().preferences;
  try {
    registry.check_names(given);
  } catch (const ValueError& error) {
    registry.warn(fmt::format("TRACEFUSE_BACKEND_ORDER: {}", error.what()));
  }
}

}  // namespace

std::vector<Candidate> find_candidates(const Registry& registry, std::string_view op, const Preferences& preferences) {
  warn_of_unknown_names(registry);
  std::vector<Candidate> candidates;
  for (const Nplike* nplike : registry.all()) {
    const bool compiles = as_compiler(nplike) != nullptr;
    if (compiles && nplike->manifest().is_opt_in && std::ranges::count(preferences.prioritize, nplike->name()) == 0)
      continue;
    if (const Implementation* own = registry.versions().given(*nplike, op))
      candidates.push_back({nplike, own->primary_types});
    else if ((compiles && parse_op(op)) || nplike->offers(offered_name(op))) candidates.push_back({nplike});
  }
  return candidates;
}

std::variant<int, WillNotHandle> match(std::span<const std::string> primary, std::span<const std::string> secondary,
                                       std::span<const ArrayType> types) {
  std::optional<int> loosest;
  for (const ArrayType& type : types) {
    if (const auto looseness = narrowest(primary, type)) loosest = std::max(loosest.value_or(0), *looseness);
    else if (!narrowest(secondary, type)) return WillNotHandle{"it does not take " + type.name};
  }
  if (loosest) return *loosest;
  return WillNotHandle{fmt::format("no argument has a primary type of it ({})", fmt::join(primary, ", "))};
}

std::vector<Candidate> rank(const Registry& registry, std::vector<Candidate> candidates,
                            const std::vector<std::vector<ArrayType>>& type_sets, const Preferences& preferences) {
  std::ranges::sort(candidates, {}, [](const Candidate& each) { return each.nplike->name(); });
  std::vector<Match> matches;
  for (Candidate& candidate : candidates) {
    const std::string& name = candidate.nplike->name();
    if (std::ranges::count(preferences.block, name) > 0) {
      candidate.skip("it is blocked");
      continue;
    }
    if (const auto found = std::ranges::find(preferences.prioritize, name); found != preferences.prioritize.end())
      candidate.preference = found - preferences.prioritize.begin();
    if (candidate.nplike->manifest().is_opt_in && !candidate.preference) candidate.skip("it is opt-in");
    else if (auto found = find_match(candidate, type_sets)) matches.push_back(std::move(*found));
  }
  if (matches.size() > 1) find_followers(registry, matches);

  std::vector<Candidate> ranked;
  while (!matches.empty()) {
    const auto first = first_to_ask(matches);
    ranked.push_back(std::move(first->candidate));
    matches.erase(first);
  }
  std::ranges::copy_if(candidates, std::back_inserter(ranked),
                       [](const Candidate& each) { return each.outcome.has_value(); });
  return ranked;
}

void limit_fallback(std::vector<Candidate>& candidates, const Preferences& preferences) {
  if (preferences.fallback.value_or(true)) return;
  bool has_first = std::ranges::any_of(candidates, [](const Candidate& each) { return each.preference.has_value(); });
  for (Candidate& candidate : candidates) {
    if (candidate.outcome || candidate.preference) continue;
    if (std::exchange(has_first, true)) candidate.skip("fallback is forbidden");
  }
}

}  // namespace tracefuse::detail
