#pragma once

#include <string>

#include "tracefuse/program.h"

// A graph as it was traced, or a program's as it last ran: grouped by kernel, and coloured by back end.
namespace tracefuse {

/// In Graphviz's language.
[[nodiscard]] std::string to_dot(const Graph& graph);
[[nodiscard]] std::string to_dot(const Program& program);
[[nodiscard]] std::string to_svg(const Graph& graph);
[[nodiscard]] std::string to_svg(const Program& program);

}  // namespace tracefuse
