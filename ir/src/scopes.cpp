#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

using Loops = std::set<std::int64_t>;

std::int64_t number_of(const Module& module, const Node& loop) { return module[loop.operands[1]].integers[0]; }

/// By node: the loops whose carried values it depends on.
std::vector<Loops> find_open_loops(const Module& module) {
  std::vector<Loops> open(module.size());
  Loops closed;
  for (NodeId id = 0; id < module.size(); ++id) {
    const Node& node = module[id];
    for (const NodeId other : module.dependencies(id)) open[id].insert(open[other].begin(), open[other].end());
    if (node.op == Op::carried && !open[id].insert(node.integers[0]).second)
      throw ValueError(fmt::format("invalid graph: %{} starts from what its own loop carries", id));
    if (node.op != Op::loop) continue;
    open[id].erase(number_of(module, node));
    if (!closed.insert(number_of(module, node)).second)
      throw ValueError(fmt::format("invalid graph: %{} has the number of an earlier loop", id));
  }
  return open;
}

class ScopeFinder {
 public:
  explicit ScopeFinder(const Module& module)
      : module_(module), open_(find_open_loops(module)), scopes_{{}, std::vector<int>(module.size(), -1)} {
    open_scope(-1, 0);
  }

  Scopes run() && {
    for (const NodeId result : module_.results()) use(result, 0);
    // A GPU computes the offsets that the host would share with an argument.
    for (const Port& port : module_.outputs) {
      for (const NodeId part : port.parts) use(part, 0);
    }
    for (NodeId id = module_.size(); id-- > 0;) {
      if (scopes_.of_node[id] >= 0) settle(id);
    }
    return std::move(scopes_);
  }

 private:
  [[nodiscard]] int parent(int scope) const { return scopes_.all[scope].parent; }

  [[nodiscard]] std::optional<std::int64_t> loop_number(int scope) const {
    const Node& owner = module_[scopes_.all[scope].owner];
    return scope > 0 && owner.op == Op::loop ? std::optional(number_of(module_, owner)) : std::nullopt;
  }

  // A scope is made after those around it, so the later of two is never an ancestor of the other.
  void use(NodeId id, int scope) {
    int& common = scopes_.of_node[id];
    while (common >= 0 && common != scope) {
      if (common > scope) common = parent(common);
      else scope = parent(scope);
    }
    common = scope;
  }

  int open_scope(int around, NodeId owner) {
    scopes_.all.push_back({around, owner});
    return static_cast<int>(scopes_.all.size()) - 1;
  }

  void settle(NodeId id) {
    const Node& node = module_[id];
    int scope = scopes_.of_node[id];
    while (loop_number(scope) && !open_[id].contains(*loop_number(scope))) scope = parent(scope);
    scopes_.of_node[id] = scope;

    Loops outside = open_[id];
    for (int around = scope; around > 0; around = parent(around)) outside.erase(loop_number(around).value_or(-1));
    const bool is_stray =
        node.op == Op::carried && std::ranges::count(module_[scopes_.all[scope].owner].operands, id) == 0;
    if (!outside.empty() || is_stray) throw ValueError(fmt::format("invalid graph: %{} is used outside its loop", id));

    const std::vector<NodeId> needs = module_.dependencies(id);
    const std::size_t half = node.operands.size() / 2;
    const bool is_branch = node.op == Op::branch;
    const int inner = node.op == Op::loop || is_branch ? open_scope(scope, id) : scope;
    const int other_arm = is_branch ? open_scope(scope, id) : inner;
    for (std::size_t position = 0; position < needs.size(); ++position) {
      if (node.op == Op::carried) use(needs[position], parent(scope));
      else if (is_branch && position == 0) use(needs[position], scope);
      else use(needs[position], position > half ? other_arm : inner);
    }
  }

  const Module& module_;
  std::vector<Loops> open_;
  Scopes scopes_;
};

}  // namespace

Scopes find_scopes(const Module& module) {
  Scopes scopes = ScopeFinder(module).run();
  for (NodeId id = 0; id < module.size(); ++id) {
    if (module[id].op == Op::result && scopes.of_node[id] >= 0)
      scopes.of_node[id] = scopes.of_node[module[id].operands[0]];
  }
  return scopes;
}

}  // namespace tracefuse::detail
