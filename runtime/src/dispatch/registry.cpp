#include "tracefuse/runtime/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/op.h"
#include "tracefuse/runtime/dispatch.h"

namespace tracefuse::detail {

std::string_view offered_name(std::string_view op) { return op.substr(0, op.find('#')); }

void Registry::set_hooks(Hooks hooks) {
  const std::scoped_lock lock(mutex_);
  if (hooks.load_symbol) hooks_.load_symbol = std::move(hooks.load_symbol);
  if (hooks.load_python) hooks_.load_python = std::move(hooks.load_python);
  if (hooks.warn) hooks_.warn = std::move(hooks.warn);
  if (hooks.changed) hooks_.changed = std::move(hooks.changed);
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
    if (std::holds_alternative<int>(match(own.primary_types, own.secondary_types, owned)))
      return {*nplike, own.index_nplike.empty() ? *nplike : named(own.index_nplike)};
  }
  throw ValueError(
      fmt::format("the arrays belong to {}, and none of these takes the others' types; convert them to one kind",
                  fmt::join(names, " and ")));
}

std::string Registry::define(const std::string& name) {
  if (name.empty() || name != offered_name(name) || parse_op(name))
    throw ValueError(fmt::format("'{}' cannot name an op: it is empty, has a #, or is a built-in op's", name));
  const std::scoped_lock lock(mutex_);
  const int number = ++definitions_[name];
  return number == 1 ? name : fmt::format("{}#{}", name, number);
}

bool Registry::is_defined(std::string_view op) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(implemented_, [&](const auto& each) { return each.first.second == op; });
}

void Registry::implement(const std::string& op, std::string_view backend, Implementation implementation) {
  if (!implementation.run) throw ValueError(fmt::format("the version of {} for {} has nothing to run", op, backend));
  const Nplike* nplike = &named(backend);
  const std::scoped_lock lock(mutex_);
  implemented_.emplace(Key{nplike, op}, std::move(implementation));
  // No choice can have been made for an op that nobody has asked about.
  if (asked_about_.contains(op)) ++generation_;
}

bool Registry::offers(const Nplike& nplike, std::string_view op) const {
  const std::scoped_lock lock(mutex_);
  asked_about_.emplace(op);
  return nplike.offers(offered_name(op)) || implemented_.contains({&nplike, std::string(op)});
}

std::variant<const Implementation*, WillNotHandle> Registry::implementation(const Nplike& nplike, std::string_view op) {
  const std::string offered(offered_name(op));
  {
    const std::scoped_lock lock(mutex_);
    if (const auto [first, end] = implemented_.equal_range({&nplike, std::string(op)}); first != end)
      return &std::prev(end)->second;
    if (const Implementation* given = nplike.given(offered)) return given;
    if (const auto found = broken_.find(&nplike); found != broken_.end()) return found->second;
    if (const auto found = loaded_.find({&nplike, offered}); found != loaded_.end()) return &found->second;
  }
  return load(nplike, offered);
}

// Two threads may both load it, which a module or a library takes in its stride.
std::variant<const Implementation*, WillNotHandle> Registry::load(const Nplike& nplike, const std::string& op) {
  const auto target = nplike.manifest().offers.find(op);
  if (target == nplike.manifest().offers.end()) return WillNotHandle{"it does not offer " + op};
  const Loader loader = target->second.find(':') == std::string::npos ? hooks().load_symbol : hooks().load_python;
  if (!loader) return WillNotHandle{"its version is in Python, which this program does not use"};
  try {
    Implementation loaded = loader(nplike.manifest(), target->second);
    const std::scoped_lock lock(mutex_);
    return &loaded_.try_emplace({&nplike, op}, std::move(loaded)).first->second;
  } catch (const ValueError& error) {
    const WillNotHandle refusal{fmt::format("it cannot be loaded: {}", error.what())};
    std::unique_lock lock(mutex_);
    const bool is_news = broken_.try_emplace(&nplike, refusal).second;
    lock.unlock();
    if (is_news) warn(fmt::format("the back end {} is skipped, as {}", nplike.name(), refusal.reason));
    return refusal;
  }
}

}  // namespace tracefuse::detail
