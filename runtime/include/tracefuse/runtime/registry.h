#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <typeindex>
#include <unordered_map>
#include <variant>
#include <vector>

#include "tracefuse/runtime/nplike.h"
#include "tracefuse/runtime/preferences.h"

namespace tracefuse::detail {

constexpr std::string_view tracer_backend = "typetracer";
/// The one whose version of a custom op or a dispatchable function is the function's own body.
constexpr std::string_view default_backend = "cpu";

/// The nplikes and the custom ops. None is ever removed, so references to them stay valid. No hook runs under its lock.
class Registry {
 public:
  /// Loads a back end's version of an op, as its manifest names it. Throws ValueError if it cannot.
  using Loader = std::function<Implementation(const Manifest&, const std::string& target)>;

  struct Hooks {
    Loader load_symbol{};
    Loader load_python{};
    /// By default it prints to stderr.
    std::function<void(const std::string&)> warn{};
    /// For caches outside the registry, after each new nplike.
    std::function<void()> changed{};
  };

  /// Replaces the hooks that are given.
  void set_hooks(Hooks hooks);
  void warn(const std::string& message) const;

  /// Throws ValueError if its name is taken.
  const Nplike& add(std::shared_ptr<const Nplike> nplike);
  /// In the order of their registration.
  [[nodiscard]] std::vector<const Nplike*> all() const;
  /// Throws ValueError if there is none.
  [[nodiscard]] const Nplike& named(std::string_view name) const;
  /// Throws ValueError for a name that is no back end's.
  void check_names(const Preferences& preferences) const;
  /// Grows whenever an earlier choice may no longer be the right one.
  [[nodiscard]] std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

  /// The nplike with the narrowest primary type that matches, and of several the first. Null if there is none.
  [[nodiscard]] const Nplike* owner(const ArrayType& type) const;
  /// Where the owner of a C++ class is cached. It is null until `owner` fills it, and again after a new nplike.
  [[nodiscard]] const std::atomic<const Nplike*>& cached_owner(const std::type_info& type);
  const Nplike* owner(const std::type_info& type);
  /// That of a tracer, or else the owner of one of these types that takes the others. Types with no owner are ignored.
  /// Throws ValueError if there is none.
  [[nodiscard]] Backend backend(std::span<const ArrayType> types) const;

  /// Gives a new custom op the name that graphs call it by: `name`, with `#2` and so on if that is taken.
  std::string define(const std::string& name);
  [[nodiscard]] bool is_defined(std::string_view op) const;
  /// Throws ValueError if there is no such back end. A later version replaces an earlier one.
  void implement(const std::string& op, std::string_view backend, Implementation implementation);
  [[nodiscard]] bool offers(const Nplike& nplike, std::string_view op) const;
  /// Loads it if need be. A back end that fails to load is warned of once, and gives that reason from then on.
  [[nodiscard]] std::variant<const Implementation*, WillNotHandle> implementation(const Nplike& nplike,
                                                                                  std::string_view op);

 private:
  using Key = std::pair<const Nplike*, std::string>;

  [[nodiscard]] Hooks hooks() const;
  std::variant<const Implementation*, WillNotHandle> load(const Nplike& nplike, const std::string& op);

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> generation_ = 0;
  Hooks hooks_;
  std::vector<std::shared_ptr<const Nplike>> nplikes_;
  std::unordered_map<std::type_index, std::atomic<const Nplike*>> owners_;
  std::map<std::string, int, std::less<>> definitions_;
  /// Each custom op's own versions, the latest last.
  std::multimap<Key, Implementation> implemented_;
  mutable std::set<std::string, std::less<>> asked_about_;
  std::map<Key, Implementation> loaded_;
  std::map<const Nplike*, WillNotHandle> broken_;
};

/// What plug-ins call an op: its name in a graph, less any `#2`.
std::string_view offered_name(std::string_view op);

}  // namespace tracefuse::detail
