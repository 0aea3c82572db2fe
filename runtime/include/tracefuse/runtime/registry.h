#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "tracefuse/runtime/nplike.h"
#include "tracefuse/runtime/preferences.h"
#include "tracefuse/runtime/versions.h"

namespace tracefuse::detail {

constexpr std::string_view tracer_backend = "typetracer";
/// The one whose version of a custom op or a dispatchable function is the function's own body.
constexpr std::string_view default_backend = "cpu";
constexpr std::string_view reference_backend = "reference";

/// The nplikes. None is ever removed, so references to them stay valid. No hook runs under its lock.
class Registry {
 public:
  struct Hooks {
    /// By default it prints to stderr.
    std::function<void(const std::string&)> warn{};
    /// For caches outside the registry, after each new nplike.
    std::function<void()> changed{};
  };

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

  /// Registers a custom op and its body, which may be empty. Gives the name that graphs call it by.
  std::string define(const std::string& name, Implementation body);
  /// Adds or replaces a back end's version of a custom op. Throws ValueError if there is no such back end.
  void implement(const std::string& op, std::string_view backend, Implementation implementation);
  [[nodiscard]] Versions& versions() const { return *versions_; }

 private:
  [[nodiscard]] Hooks hooks() const;

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> generation_ = 0;
  Hooks hooks_;
  std::vector<std::shared_ptr<const Nplike>> nplikes_;
  std::unordered_map<std::type_index, std::atomic<const Nplike*>> owners_;
  std::unique_ptr<Versions> versions_ =
      std::make_unique<Versions>([this](const std::string& message) { warn(message); });
};

}  // namespace tracefuse::detail
