#pragma once

#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "tracefuse/runtime/nplike.h"

namespace tracefuse::detail {

/// The nplikes in order of preference. They are never removed, so references to them stay valid.
class Registry {
 public:
  void add(std::shared_ptr<const Nplike> nplike);
  /// The nplike that claims a raw array type. Throws TypeError if none does.
  const Nplike& of(std::type_index type);
  /// Whom to ask for a node: the pinned nplike alone, or all that are not opt-in.
  [[nodiscard]] std::vector<const Nplike*> candidates(const std::optional<std::string>& pinned) const;

 private:
  mutable std::shared_mutex mutex_;
  std::vector<std::shared_ptr<const Nplike>> nplikes_;
  std::unordered_map<std::type_index, const Nplike*> by_type_;
};

}  // namespace tracefuse::detail
