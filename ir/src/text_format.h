#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "scanner.h"
#include "tracefuse/ir/node.h"
#include "tracefuse/ir/plain_text.h"

namespace tracefuse::detail {

constexpr std::int64_t text_version = 1;

/// In the order of ErrorKind.
constexpr std::array<std::string_view, 8> error_names{"TypeError",     "ValueError",  "IndexError",       "AxisError",
                                                      "OverflowError", "MemoryError", "UnsupportedError", "GuardError"};

/// How a comment starts that holds the source line of the node after it.
inline std::string source_label(const Origin& origin) {
  return " " + one_line(origin.file.substr(origin.file.rfind('/') + 1)) + ":" + std::to_string(origin.line) + ": ";
}

/// What the text calls an op's integer attributes.
constexpr std::string_view integers_label(Op op) {
  switch (op) {
    case Op::slice:
    case Op::update: return "steps";
    case Op::restride: return "weights";
    case Op::carried:
    case Op::result: return "number";
    case Op::combinations: return "choose";
    case Op::members: return "member";
    case Op::search: return "right";
    default: return "axes";
  }
}

constexpr std::string_view sizes_label(Op op) { return op == Op::slice || op == Op::update ? "starts" : "size"; }

}  // namespace tracefuse::detail
