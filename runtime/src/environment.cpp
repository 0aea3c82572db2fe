#include "tracefuse/runtime/environment.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {

std::optional<std::string_view> text_from_environment(const char* name) {
  const char* setting = std::getenv(name);
  return setting != nullptr && *setting != '\0' ? std::optional(setting) : std::nullopt;
}

bool flag_from_environment(const char* name) { return text_from_environment(name).value_or("0") != "0"; }

std::optional<std::int64_t> number_from_environment(const char* name, std::int64_t lowest, std::int64_t highest) {
  const auto text = text_from_environment(name);
  if (!text) return std::nullopt;
  std::int64_t number = lowest - 1;
  if (std::from_chars(text->begin(), text->end(), number).ptr != text->end() || number < lowest || number > highest)
    throw ValueError(fmt::format("{} is '{}'; it must be a number from {} to {}", name, *text, lowest, highest));
  return number;
}

}  // namespace tracefuse::detail
