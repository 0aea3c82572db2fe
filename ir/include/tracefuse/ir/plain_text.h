#pragma once

#include <algorithm>
#include <string>

namespace tracefuse::detail {

constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

/// With spaces for control characters, which could end a comment or steer a terminal.
inline std::string one_line(std::string text) {
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

}  // namespace tracefuse::detail
