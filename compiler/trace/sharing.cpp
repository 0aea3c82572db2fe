#include "sharing.h"

#include <algorithm>

namespace tracefuse::detail {
namespace {

enum class Picks : std::uint8_t { may_share, are_copied };

// Whether Awkward may take these items with no copy: as a range, or as lists that lie side by side.
bool may_be_range(const Module& module, NodeId index) {
  while (has(module[index].op, property::view)) index = module[index].operands[0];
  const Node& node = module[index];
  if (node.op == Op::gather) return may_be_range(module, node.operands[1]);
  if (node.op == Op::pick) return module[node.operands[2]].op == Op::local_index;
  if (node.op == Op::as_index) return module[node.operands[0]].op == Op::arange;
  return node.op == Op::positions || node.op == Op::sliced_items;
}

// The node, and those that it only moves items from.
void add_sources(const Module& module, NodeId id, Picks picks, std::set<NodeId>& sources) {
  while (sources.insert(id).second && (module[id].op == Op::gather || has(module[id].op, property::view))) {
    if (module[id].op == Op::gather && picks == Picks::are_copied && !may_be_range(module, module[id].operands[1]))
      return;
    id = module[id].operands[0];
  }
}

void add_sources(const Module& module, const Columns& columns, std::set<NodeId>& sources) {
  if (columns.is(Columns::Form::leaf) || columns.is(Columns::Form::option))
    add_sources(module, columns.node, Picks::may_share, sources);
  for (const Columns& content : columns.contents) add_sources(module, content, sources);
}

}  // namespace

void note_lent(Variable& operand, const Value& made) {
  std::set<NodeId> sources;
  add_sources(operand.recorder->module, made.columns, sources);
  if (!operand.shared.empty() || !sources.contains(operand.current.columns.node)) return;
  operand.shared = {operand.current.columns.node};
  operand.shared_since = operand.recorder->variables;
}

void note_borrowed(Variable& made) {
  add_sources(made.recorder->module, made.current.columns.node, Picks::are_copied, made.shared);
}

void note_write(Variable& written) {
  Recorder& recorder = *written.recorder;
  for (const NodeId id : std::exchange(written.shared, {}))
    recorder.overwritten.insert({id, {written.shared_since, recorder.variables, recorder.origin}});
}

void refuse_if_overwritten(const Variable& variable) {
  const Recorder& recorder = *variable.recorder;
  if (recorder.overwritten.empty()) return;
  std::set<NodeId> sources = variable.shared;
  if (variable.current.kind == Kind::awkward) add_sources(recorder.module, variable.current.columns, sources);
  const int shared_at = std::max(variable.number, variable.shared_since);
  for (const NodeId id : sources) {
    const auto [first, last] = recorder.overwritten.equal_range(id);
    for (const auto& [_, write] : std::ranges::subrange(first, last)) {
      if (shared_at < write.first_variable || shared_at >= write.end_variable) continue;
      Node{.origin = write.origin}.fail(
          ErrorKind::unsupported,
          "this writes a NumPy array that may share memory with an Awkward array which is an argument, or is used "
          "later. Write `.copy()` on the NumPy array, where the one is made from the other");
    }
  }
}

}  // namespace tracefuse::detail
