#include <fmt/format.h>

#include "outline.h"
#include "tracefuse/ir/plain_text.h"

namespace tracefuse::detail {
namespace {

// In a quoted label Graphviz also reads entities, and names after a backslash.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (c == '&') result += "&amp;";
    else result += is_control(c) ? ' ' : c;
  }
  return result;
}

std::string item_text(const Outline::Item& item, std::size_t position, const Colours& colours) {
  const std::string outputs =
      item.outputs.empty() ? "" : fmt::format("\\n→ {}", escaped(fmt::to_string(fmt::join(item.outputs, ", "))));
  return fmt::format("    n{} [label=\"%{} {}\\n{}{}\", color=\"{}\", fillcolor=\"{}\"{}];\n", position, item.id,
                     escaped(item.label), escaped(item.node.type.str()), outputs, colours.line, colours.item,
                     item.node.op == Op::transfer ? ", shape=hexagon" : "");
}

}  // namespace

std::string dot_text(const Outline& outline) {
  std::string text =
      "digraph tracefuse {\n"
      "  graph [fontname=\"sans-serif\", fontsize=11, labeljust=l, style=\"rounded,filled\", ranksep=0.3];\n"
      "  node [fontname=\"sans-serif\", fontsize=10, shape=box, style=\"rounded,filled\"];\n"
      "  edge [color=\"#7b8594\", arrowsize=0.6];\n";
  int number = 0;
  for (const Outline::Group& group : outline.groups) {
    const Colours colours = colours_of(group.role);
    text += fmt::format("  subgraph cluster_{} {{\n    label=\"{}\"; color=\"{}\"; fillcolor=\"{}\";\n", number++,
                        escaped(group.title), colours.line, colours.ground);
    for (const Outline::Band& band : group.bands) {
      for (const std::size_t position : band.items) text += item_text(outline.items[position], position, colours);
    }
    text += "  }\n";
  }
  for (std::size_t position = 0; position < outline.items.size(); ++position) {
    for (const std::size_t operand : outline.items[position].operands)
      text += fmt::format("  n{} -> n{};\n", operand, position);
  }
  return text + "}\n";
}

}  // namespace tracefuse::detail
