#include "tracefuse/runtime/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/dispatch.h"

namespace tracefuse::detail {

void Registry::set_hooks(Hooks hooks) {
  const std::scoped_lock lock(mutex_);
  hooks_ = std::move(hooks);
}

Registry::Hooks Registry::hooks() const {
  const std::scoped_lock lock(mutex_);
  return hooks_;
}

void Registry::warn(const std::string& message) const {
  if (const auto hook = hooks().warn) hook(message);
  else std::fputs(("tracefuse: warning: " + message + "\n").c_str(), stderr);
}

const Nplike& Registry::add(std::shared_ptr<const Nplike> nplike) {
  if (!nplike) throw ValueError("register_nplike needs an nplike, not null");
  const Nplike& added = *nplike;
  {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::any_of(nplikes_, [&](const auto& other) { return other->name() == added.name(); }))
      throw ValueError(fmt::format("an nplike named '{}' is already registered", added.name()));
    nplikes_.push_back(std::move(nplike));
    for (auto& [type, cached] : owners_) cached = nullptr;
    ++generation_;
  }
  if (const auto changed = hooks().changed) changed();
  return added;
}

std::vector<const Nplike*> Registry::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Nplike*> result(nplikes_.size());
  std::ranges::transform(nplikes_, result.begin(), [](const auto& nplike) { return nplike.get(); });
  return result;
}

const Nplike& Registry::named(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Nplike* nplike : all()) {
    if (nplike->name() == name) return *nplike;
    names.push_back(nplike->name());
  }
  throw ValueError(fmt::format("there is no backend '{}'; the registered ones are {}", name, fmt::join(names, ", ")));
}

void Registry::check_names(const Preferences& preferences) const {
  for (const auto* names : {&preferences.prioritize, &preferences.block}) {
    for (const std::string& name : *names) static_cast<void>(named(name));
  }
}

const Nplike* Registry::owner(const ArrayType& type) const {
  const Nplike* best = nullptr;
  int narrowest = 0;
  for (const Nplike* nplike : all()) {
    for (const std::string& pattern : nplike->manifest().primary_types) {
      const auto looseness = type.looseness(pattern);
      if (!looseness || (best != nullptr && *looseness >= narrowest)) continue;
      best = nplike;
      narrowest = *looseness;
    }
  }
  return best;
}

const std::atomic<const Nplike*>& Registry::cached_owner(const std::type_info& type) {
  const std::scoped_lock lock(mutex_);
  return owners_[type];
}

const Nplike* Registry::owner(const std::type_info& type) {
  const std::uint64_t before = generation();
  const Nplike* found = owner(ArrayType::of(type));
  const std::scoped_lock lock(mutex_);
  if (generation() == before) owners_[type] = found;
  return found;
}

Backend Registry::backend(std::span<const ArrayType> types) const {
  std::vector<const Nplike*> owners;
  std::vector<ArrayType> owned;
  std::vector<std::string> names;
  for (const ArrayType& type : types) {
    const Nplike* found = owner(type);
    if (found == nullptr) continue;
    if (found->name() == tracer_backend) return {*found, *found};
    owned.push_back(type);
    if (std::ranges::count(owners, found) > 0) continue;
    owners.push_back(found);
    names.push_back(fmt::format("{} ({})", found->name(), type.name));
  }
  if (owners.empty()) throw ValueError("none of the arguments is an array, so they have no backend");
  std::ranges::sort(owners, {}, &Nplike::name);
  for (const Nplike* nplike : owners) {
    const Manifest& own = nplike->manifest();
    if (!std::holds_alternative<int>(match(own.primary_types, own.secondary_types, owned))) continue;
    try {
      return {*nplike, own.index_nplike.empty() ? *nplike : named(own.index_nplike)};
    } catch (const ValueError& error) {
      throw ValueError(fmt::format("the index_nplike of {} is wrong: {}", own.name, error.what()));
    }
  }
  throw ValueError(
      fmt::format("the arrays belong to {}, and none of these takes the others' types; convert them to one kind",
                  fmt::join(names, " and ")));
}

std::string Registry::define(const std::string& name, Implementation body) {
  std::string op = versions_->define(name);
  if (!body.run) return op;
  if (body.primary_types.empty()) body.primary_types = {std::string(any_type)};
  for (const std::string_view backend : {default_backend, reference_backend}) versions_->add(op, named(backend), body);
  return op;
}

void Registry::implement(const std::string& op, std::string_view backend, Implementation implementation) {
  versions_->add(op, named(backend), std::move(implementation));
  ++generation_;
}

}  // namespace tracefuse::detail
