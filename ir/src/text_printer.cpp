#include <fmt/format.h>

#include "scanner.h"
#include "text_format.h"
#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

template <class Items, class Text>
std::string joined(const Items& items, Text text) {
  std::string result;
  for (const auto& item : items) result += (result.empty() ? "" : ", ") + text(item);
  return result;
}

std::string references(const std::vector<NodeId>& ids) {
  return joined(ids, [](NodeId id) { return fmt::format("%{}", id); });
}

std::string failure_text(const Failure& failure) {
  return fmt::format(" else {} {}", error_names.at(static_cast<std::size_t>(failure.kind)), quote(failure.message));
}

std::string origin_text(const std::shared_ptr<const Origin>& origin) {
  if (!origin) return "";
  const std::string place = origin->file.empty() ? "" : fmt::format(" {}:{}", quote(origin->file), origin->line);
  return "  @ " + name_text(origin->function) + place;
}

std::string nesting_text(const Nesting& nesting) {
  std::string text = nesting.tag;
  if (!nesting.text.empty()) text += " " + quote(nesting.text);
  if (!nesting.children.empty()) text += "(" + joined(nesting.children, nesting_text) + ")";
  return text;
}

std::string port_text(std::string_view direction, const Port& port) {
  return fmt::format("{} {}: {} = [{}]{}{}\n", direction, name_text(port.name), port.type.declaration(),
                     references(port.parts), port.is_row_major ? " row_major" : "",
                     port.target ? fmt::format(" replaces={}", *port.target) : "");
}

std::string call_text(const Node& node) {
  const Callee& callee = *node.callee;
  const std::vector<NodeId> operands(node.operands.begin(), node.operands.end() - (callee.is_conditional ? 1 : 0));
  std::string text = fmt::format(" {}({}) -> [{}]", quote(callee.name), references(operands),
                                 joined(node.call_results(), std::mem_fn(&ValueType::str)));
  if (!callee.ignored.empty()) text += fmt::format(" ignored=[{}]", fmt::join(callee.ignored, ", "));
  if (callee.is_conditional) text += fmt::format(" if %{}", node.operands.back());
  return callee.parameters.empty() ? text : text + " with " + quote(callee.parameters);
}

}  // namespace

std::string to_text(const Node& node) {
  std::string text = fmt::format("{} = {}", node.type.str(), info(node.op).name);
  if (node.op == Op::call) return text + call_text(node) + origin_text(node.origin);
  if (has_reducer(node.op)) text += fmt::format(".{}", to_string(node.reducer));
  if (!node.operands.empty()) text += "(" + references(node.operands) + ")";
  if (node.op == Op::constant) text += " [" + joined(node.values, std::mem_fn(&Scalar::str)) + "]";
  if (!node.sizes.empty())
    text += fmt::format(" {}=[{}]", sizes_label(node.op), joined(node.sizes, std::mem_fn(&Size::str)));
  if (!node.integers.empty()) text += fmt::format(" {}=[{}]", integers_label(node.op), fmt::join(node.integers, ", "));
  if (node.op == Op::transfer) text += " to " + node.device.str();
  if (has_failure(node.op)) text += failure_text(node.failure);
  return text + origin_text(node.origin);
}

std::string source_comment(const Origin* origin, const Origin* previous) {
  if (origin == nullptr || origin->source.empty()) return "";
  if (previous != nullptr && previous->line == origin->line && previous->file == origin->file) return "";
  return fmt::format("  #{}{}\n", source_label(*origin), one_line(origin->source));
}

std::string to_text(const Module& module, const std::optional<std::string>& nodes) {
  std::string text = fmt::format("tracefuse ir {}\n", text_version);
  for (const Port& port : module.inputs) text += port_text("input", port);
  if (!module.arguments.tag.empty()) text += "arguments = " + nesting_text(module.arguments) + "\n";
  if (nodes) text += *nodes;
  for (NodeId id = 0; !nodes && id < module.size(); ++id) {
    text += source_comment(module[id].origin.get(), id > 0 ? module[id - 1].origin.get() : nullptr);
    text += fmt::format("  %{}: {}\n", id, to_text(module[id]));
  }
  for (const Guard& guard : module.guards) {
    text += fmt::format("guard %{} == {}{}{}\n", guard.value, guard.expected.str(), failure_text(guard.failure),
                        origin_text(guard.origin));
  }
  for (const Port& port : module.outputs) text += port_text("output", port);
  if (!module.returns.tag.empty()) text += "returns = " + nesting_text(module.returns) + "\n";
  return text + "end\n";
}

}  // namespace tracefuse::detail
