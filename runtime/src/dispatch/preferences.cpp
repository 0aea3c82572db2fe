#include "tracefuse/runtime/preferences.h"
#include "tracefuse/runtime/environment.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <utility>

namespace tracefuse {

std::string_view Outcome::verdict_name() const {
  constexpr std::array names{"chosen", "declined", "skipped", "failed", "not asked"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::string Outcome::str() const {
  return (backend + " ").append(verdict_name()) + (reason.empty() ? "" : ": " + reason);
}

std::string Decision::summary() const {
  std::string text;
  for (const Outcome& outcome : outcomes) text += (text.empty() ? "" : "; ") + outcome.str();
  return text.empty() ? "none offers it" : text;
}

namespace detail {
namespace {

thread_local const DispatchContext* current_context = nullptr;

// "blas, -slow, no-fallback"
Preferences parse_order(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  Preferences preferences;
  for (std::string word; words >> word;) {
    if (word == "no-fallback") preferences.fallback = false;
    else if (word[0] == '-') preferences.block.push_back(word.substr(1));
    else preferences.prioritize.push_back(word);
  }
  return preferences;
}

// `inner`, and then those of `outer` that the inner scope does not speak of.
std::vector<std::string> merged(std::vector<std::string> inner, const std::vector<std::string>& outer,
                                const std::vector<std::string>& overruled) {
  for (const std::string& name : outer) {
    if (std::ranges::count(inner, name) + std::ranges::count(overruled, name) == 0) inner.push_back(name);
  }
  return inner;
}

}  // namespace

void DecisionLog::add(const Decision& decision) {
  const std::scoped_lock lock(mutex_);
  decisions_.push_back(decision);
}

std::vector<Decision> DecisionLog::decisions() const {
  const std::scoped_lock lock(mutex_);
  return decisions_;
}

const DispatchContext& DispatchContext::of_environment() {
  // Never destroyed: other threads may still dispatch while the process ends.
  static const auto* const context =
      new DispatchContext{parse_order(std::string(text_from_environment("TRACEFUSE_BACKEND_ORDER").value_or("")))};
  return *context;
}

const DispatchContext& DispatchContext::current() {
  return current_context != nullptr ? *current_context : of_environment();
}

DispatchContext DispatchContext::nested(const Preferences& inner, const std::shared_ptr<DecisionLog>& log) const {
  DispatchContext context = *this;
  if (log) context.logs.push_back(log);
  context.preferences = {merged(inner.prioritize, preferences.prioritize, inner.block),
                         merged(inner.block, preferences.block, inner.prioritize),
                         inner.fallback ? inner.fallback : preferences.fallback};
  return context;
}

void DispatchContext::record(const Decision& decision) const {
  for (const auto& log : logs) log->add(decision);
}

UsingContext::UsingContext(const DispatchContext& context) : outer_(std::exchange(current_context, &context)) {}
UsingContext::~UsingContext() { current_context = outer_; }

}  // namespace detail
}  // namespace tracefuse
