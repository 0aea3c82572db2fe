#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tracefuse::detail {

/// Nothing if the variable is unset or empty.
std::optional<std::string_view> text_from_environment(const char* name);
/// True for any text but 0.
bool flag_from_environment(const char* name);
/// Throws ValueError for any text but a number in the range.
std::optional<std::int64_t> number_from_environment(const char* name, std::int64_t lowest, std::int64_t highest);

}  // namespace tracefuse::detail
