#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <variant>

#include "tracefuse/runtime/nplike.h"

namespace tracefuse::detail {

/// Each back end's version of each op that it does not compile. None is ever removed, and no loader runs under the
/// lock.
class Versions {
 public:
  /// Loads what a manifest names. Throws ValueError if it cannot.
  using Loader = std::function<Implementation(const Manifest&, const std::string& target)>;
  using Found = std::variant<const Implementation*, WillNotHandle>;

  explicit Versions(std::function<void(const std::string&)> warn) : warn_(std::move(warn)) {}

  void set_symbol_loader(Loader loader);
  void set_python_loader(Loader loader);

  /// Gives a new custom op the name that graphs call it by: `name`, with `#2` and so on if that is taken.
  std::string define(const std::string& name);
  /// A later version replaces an earlier one.
  void add(const std::string& op, const Nplike& nplike, Implementation implementation);

  /// The one that needs no loading, or null.
  [[nodiscard]] const Implementation* given(const Nplike& nplike, std::string_view op) const;
  /// For an op that it offers. A back end that fails to load is warned of once, and gives that reason from then on.
  [[nodiscard]] Found find(const Nplike& nplike, std::string_view op);

 private:
  using Key = std::pair<const Nplike*, std::string>;

  std::function<void(const std::string&)> warn_;
  mutable std::mutex mutex_;
  Loader load_symbol_;
  Loader load_python_;
  std::map<std::string, int> definitions_;
  /// The latest of each is last.
  std::multimap<Key, Implementation> added_;
  std::map<Key, Implementation> loaded_;
  std::map<const Nplike*, WillNotHandle> broken_;
};

/// What manifests call an op: its name in a graph, less any `#2`.
std::string_view offered_name(std::string_view op);

}  // namespace tracefuse::detail
