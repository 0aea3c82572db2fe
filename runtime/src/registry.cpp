#include "tracefuse/runtime/registry.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

namespace tracefuse::detail {
namespace {

std::string template_name(std::type_index type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  const std::string name = demangled ? demangled.get() : type.name();
  return name.substr(0, name.find('<'));
}

}  // namespace

void Registry::add(std::shared_ptr<const Nplike> nplike) {
  if (!nplike) throw ValueError("register_nplike needs an nplike, not null");
  const std::unique_lock lock(mutex_);
  if (std::ranges::any_of(nplikes_, [&](const auto& other) { return other->name() == nplike->name(); })) {
    throw ValueError(fmt::format("an nplike named '{}' is already registered", nplike->name()));
  }
  nplikes_.push_back(std::move(nplike));
  std::ranges::sort(nplikes_, {}, [](const auto& each) { return std::pair(-each->priority(), each->name()); });
  by_type_.clear();
}

const Nplike& Registry::of(std::type_index type) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = by_type_.find(type); found != by_type_.end()) return *found->second;
  }
  const std::string name = template_name(type);
  const std::unique_lock lock(mutex_);
  for (const auto& nplike : nplikes_) {
    if (std::ranges::count(nplike->array_types(), name) == 0) continue;
    by_type_[type] = nplike.get();
    return *nplike;
  }
  throw TypeError(fmt::format("no nplike takes arrays of type {}; add one with register_nplike", name));
}

std::vector<const Nplike*> Registry::candidates(const std::optional<std::string>& pinned) const {
  const std::shared_lock lock(mutex_);
  std::vector<const Nplike*> result;
  std::vector<std::string> names;
  for (const auto& nplike : nplikes_) {
    names.push_back(nplike->name());
    if (pinned ? names.back() == *pinned : !nplike->is_opt_in()) result.push_back(nplike.get());
  }
  if (pinned && result.empty()) {
    throw ValueError(
        fmt::format("there is no backend '{}'; the registered ones are {}", *pinned, fmt::join(names, ", ")));
  }
  return result;
}

}  // namespace tracefuse::detail
