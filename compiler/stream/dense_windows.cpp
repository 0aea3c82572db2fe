// Going backward, each node learns which windows of it are used, and asks its operands for those that they need. Going
// forward, it is built once for each. So `np.hypot(u, v)[0]` reads one level, and the shifted slices of a stencil
// become inputs with the same rows, which stream together.

#include <algorithm>

#include "feeds.h"

namespace tracefuse::detail {
namespace {

// With more, as in a long chain of stencils, a node is computed whole.
constexpr std::size_t most_windows = 32;

Shape counts_of(const Window& window) {
  Shape shape;
  for (const Interval& interval : window) shape.push_back(interval.count);
  return shape;
}

// Only where the two shapes differ in axes of 1.
std::optional<Window> before_reshape(const Shape& from, const Shape& to, const Window& window) {
  Window result = whole_window(from);
  std::size_t source = 0;
  const auto skip_ones = [&] {
    while (source < from.size() && from[source] == 1) ++source;
  };
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1 && window[axis].count == 1) continue;
    skip_ones();
    if (source == from.size() || from[source] != to[axis]) return std::nullopt;
    result[source++] = window[axis];
  }
  skip_ones();
  return source == from.size() ? std::optional(result) : std::nullopt;
}

class Windower {
 public:
  explicit Windower(const FedModule& fed)
      : fed_(fed), source_(fed.module), is_lazy_(source_.size()), uses_(source_.size()) {}

  FedModule run() {
    find_lazy_nodes();
    for (const Port& port : source_.outputs) {
      for (const NodeId part : port.parts) use(part, whole(part));
    }
    for (NodeId id = source_.size(); id-- > 0;) pass_on_uses(id);
    for (NodeId id = 0; id < source_.size(); ++id) build(id);

    for (std::size_t i = 0; i < source_.inputs.size(); ++i) add_inputs(source_.inputs[i], fed_.feeds[i]);
    for (Port port : source_.outputs) {
      for (NodeId& part : port.parts) {
        const bool is_read = is_lazy_[part] && !is_complex(source_.type(part).dtype);
        part = built(part, whole(part));
        // A result has memory of its own, whatever the source gives.
        if (is_read && result_.module[part].op == Op::input)
          part = result_.module.append({.op = Op::copy, .operands = {part}});
      }
      result_.module.outputs.push_back(std::move(port));
    }
    return std::move(result_);
  }

 private:
  struct Use {
    Window window;
    /// What it needs of each operand. With none, it is a slice of the whole node.
    std::optional<Window> operand_window{};
    NodeId node = 0;
  };

  [[nodiscard]] Window whole(NodeId id) const { return whole_window(source_.type(id).shape); }

  void find_lazy_nodes() {
    for (std::size_t i = 0; i < source_.inputs.size(); ++i) {
      if (fed_.feeds[i].is_lazy && source_.inputs[i].type.kind() != Kind::awkward)
        is_lazy_[source_.inputs[i].parts[0]] = true;
    }
    const Scopes scopes = find_scopes(source_);
    for (NodeId id = 0; id < source_.size(); ++id) {
      const Node& node = source_[id];
      if (scopes.of_node[id] != 0 ||
          std::ranges::none_of(node.operands, [&](NodeId each) -> bool { return is_lazy_[each]; }))
        continue;
      is_lazy_[id] =
          operand_window(node, whole(id)) && std::ranges::all_of(node.symbols(), [&](const std::string& name) {
            return is_known_at_call(source_, Size::symbol(name));
          });
    }
  }

  [[nodiscard]] std::optional<Window> operand_window(const Node& node, const Window& window) const {
    const Shape& from = source_.type(node.operands[0]).shape;
    Window result = whole_window(from);
    switch (node.op) {
      case Op::transfer:
      case Op::conform: return window;
      case Op::check: return node.operands.size() == 2 ? std::optional(window) : std::nullopt;
      case Op::reshape: return before_reshape(from, node.type.shape, window);
      case Op::transpose:
        for (std::size_t axis = 0; axis < from.size(); ++axis) result[node.integers[axis]] = window[axis];
        return result;
      case Op::slice:
        for (std::size_t axis = 0; axis < from.size(); ++axis) {
          const Interval& own = window[axis];
          result[axis] = {node.sizes[axis] + (own.start * node.integers[axis]), own.count, 1};
          if (own.count != 1 && __builtin_mul_overflow(own.step, node.integers[axis], &result[axis].step))
            return std::nullopt;
        }
        return std::ranges::count(result, 0, &Interval::step) == 0 ? std::optional(result) : std::nullopt;
      case Op::broadcast:
        for (std::size_t axis = 0; axis < from.size(); ++axis) {
          if (from[axis] != 1) result[axis] = window[axis + window.size() - from.size()];
        }
        return result;
      case Op::reduce:
        for (std::size_t axis = 0, kept = 0; axis < from.size(); ++axis) {
          if (std::ranges::count(node.integers, axis) == 0) result[axis] = window[kept++];
        }
        return result;
      default: return has(node.op, property::elementwise) ? std::optional(window) : std::nullopt;
    }
  }

  void use(NodeId id, const Window& window) {
    if (std::ranges::count(uses_[id], window, &Use::window) == 0) uses_[id].push_back({window});
  }

  [[nodiscard]] NodeId built(NodeId id, const Window& window) const {
    return std::ranges::find(uses_[id], window, &Use::window)->node;
  }

  void pass_on_uses(NodeId id) {
    const Node& node = source_[id];
    if (is_lazy_[id] && node.op == Op::input) return;
    bool needs_whole = !is_lazy_[id];
    for (Use& each : uses_[id]) {
      if (is_lazy_[id] && uses_[id].size() <= most_windows) each.operand_window = operand_window(node, each.window);
      needs_whole = needs_whole || !each.operand_window;
    }
    if (needs_whole) {
      use(id, whole(id));
      // The whole comes first, since slices are taken of it.
      std::iter_swap(uses_[id].begin(), std::ranges::find(uses_[id], whole(id), &Use::window));
      if (is_lazy_[id]) uses_[id][0].operand_window = operand_window(node, whole(id));
    }
    for (const NodeId operand : node.operands) {
      if (!is_lazy_[id]) use(operand, whole(operand));
      for (const Use& each : uses_[id]) {
        if (each.operand_window) use(operand, *each.operand_window);
      }
    }
  }

  void build(NodeId id) {
    const Node& original = source_[id];
    if (is_lazy_[id]) std::ranges::move(obligations(source_, original), std::back_inserter(result_.obligations));
    for (Use& each : uses_[id]) {
      Node node = original;
      node.type.shape = counts_of(each.window);
      const bool is_read = is_lazy_[id] && node.op == Op::input;
      if (each.operand_window || is_read || each.window == whole(id)) {
        for (NodeId& operand : node.operands) operand = built(operand, each.operand_window.value_or(whole(operand)));
      } else {
        node = {.op = Op::slice, .operands = {uses_[id][0].node}, .type = node.type, .origin = node.origin};
        for (const Interval& interval : each.window) {
          node.sizes.push_back(interval.start);
          node.integers.push_back(interval.step);
        }
      }
      const bool dissolves = each.operand_window && (node.op == Op::slice || node.op == Op::conform);
      each.node = dissolves ? node.operands[0] : result_.module.append(std::move(node));
    }
  }

  void add_inputs(Port port, const Feed& feed) {
    if (!feed.is_lazy || port.type.kind() == Kind::awkward) {
      for (NodeId& part : port.parts) part = built(part, whole(part));
      result_.module.inputs.push_back(std::move(port));
      result_.feeds.push_back(feed);
      return;
    }
    for (const Use& each : uses_[port.parts[0]]) {
      const Type type = Type::dense(counts_of(each.window), port.type.dtype()).on(port.type.device());
      result_.module.inputs.push_back({port.name, type, {each.node}});
      result_.feeds.push_back({feed.argument, true, each.window});
    }
  }

  const FedModule& fed_;
  const Module& source_;
  /// Whether windows of a node lead to windows of a lazy input.
  std::vector<bool> is_lazy_;
  std::vector<std::vector<Use>> uses_;
  FedModule result_;
};

}  // namespace

FedModule with_dense_windows(const FedModule& fed) { return Windower(fed).run(); }

}  // namespace tracefuse::detail
