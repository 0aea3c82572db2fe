#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>

#include "tracefuse/ir/device.h"

namespace tracefuse::detail {

/// The class of an array in any language, as far as a back end's type strings can tell.
struct ArrayType {
  /// The distance of a base that the class is only registered with, or has the methods of.
  static constexpr int abstract = 1000;

  std::string name;
  /// Each of its names, at distance 0, and those of its bases, by the steps that lead to them.
  std::map<std::string, int, std::less<>> distances{};

  static ArrayType of(const std::type_info& type);
  /// What a graph's values are, to a back end.
  static ArrayType plain(Device::Kind kind);

  /// Lower for a narrower type string. Empty if it does not match.
  [[nodiscard]] std::optional<int> looseness(std::string_view pattern) const;

  friend bool operator==(const ArrayType&, const ArrayType&) = default;
};

/// The type string that matches any class.
constexpr std::string_view any_type = "@builtins:object";

/// A type string less its `~` or `@`.
std::string_view class_in(std::string_view pattern);

}  // namespace tracefuse::detail
