#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "value_text.h"

// What `--json` prints, from texts that are JSON already.
namespace tracefuse::cli {

inline std::string json_object(const std::vector<std::pair<const char*, std::string>>& members) {
  std::string text;
  for (const auto& [key, value] : members)
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", json_string(key), value);
  return "{" + text + "}";
}

template <class Items, class Text>
std::string json_list(const Items& items, Text text_of) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + text_of(item);
  return "[" + text + "]";
}

}  // namespace tracefuse::cli
