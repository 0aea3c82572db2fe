#include "tracefuse/runtime/versions.h"

#include <fmt/core.h>

#include <iterator>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/op.h"

namespace tracefuse::detail {

std::string_view offered_name(std::string_view op) { return op.substr(0, op.find('#')); }

void Versions::set_symbol_loader(Loader loader) {
  const std::scoped_lock lock(mutex_);
  load_symbol_ = std::move(loader);
}

void Versions::set_python_loader(Loader loader) {
  const std::scoped_lock lock(mutex_);
  load_python_ = std::move(loader);
}

std::string Versions::define(const std::string& name) {
  if (name.empty() || name != offered_name(name) || parse_op(name))
    throw ValueError(fmt::format("'{}' cannot name an op: it is empty, has a #, or is a built-in op's", name));
  const std::scoped_lock lock(mutex_);
  const int number = ++definitions_[name];
  return number == 1 ? name : fmt::format("{}#{}", name, number);
}

void Versions::add(const std::string& op, const Nplike& nplike, Implementation implementation) {
  if (!implementation.run)
    throw ValueError(fmt::format("the version of {} for {} has nothing to run", op, nplike.name()));
  const std::scoped_lock lock(mutex_);
  added_.emplace(Key{&nplike, op}, std::move(implementation));
}

const Implementation* Versions::given(const Nplike& nplike, std::string_view op) const {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = added_.equal_range({&nplike, std::string(op)});
  return first != end ? &std::prev(end)->second : nplike.given(offered_name(op));
}

// Two threads may both load a version, which a module or a library takes in its stride.
Versions::Found Versions::find(const Nplike& nplike, std::string_view op) {
  if (const Implementation* own = given(nplike, op)) return own;
  const Key key{&nplike, offered_name(op)};
  const std::string& target = nplike.manifest().offers.at(key.second);
  std::unique_lock lock(mutex_);
  if (const auto found = broken_.find(&nplike); found != broken_.end()) return found->second;
  if (const auto found = loaded_.find(key); found != loaded_.end()) return &found->second;
  const Loader load = target.find(':') == std::string::npos ? load_symbol_ : load_python_;
  lock.unlock();
  if (!load) return WillNotHandle{"its version is in Python, which this program does not use"};
  try {
    Implementation loaded = load(nplike.manifest(), target);
    lock.lock();
    return &loaded_.try_emplace(key, std::move(loaded)).first->second;
  } catch (const ValueError& error) {
    WillNotHandle refusal{fmt::format("it cannot be loaded: {}", error.what())};
    lock.lock();
    const bool is_news = broken_.try_emplace(&nplike, refusal).second;
    lock.unlock();
    if (is_news) warn_(fmt::format("the back end {} is skipped, as {}", nplike.name(), refusal.reason));
    return refusal;
  }
}

}  // namespace tracefuse::detail
