#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {

/// Nothing if the variable is unset or empty. Throws ValueError if it is anything but a number in the range.
inline std::optional<std::int64_t> number_from_environment(const char* name, std::int64_t lowest,
                                                           std::int64_t highest) {
  const char* setting = std::getenv(name);
  if (setting == nullptr || *setting == '\0') return std::nullopt;
  const std::string_view text = setting;
  std::int64_t number = lowest - 1;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number < lowest || number > highest)
    throw ValueError(fmt::format("{} is '{}'; it must be a number from {} to {}", name, text, lowest, highest));
  return number;
}

}  // namespace tracefuse::detail
