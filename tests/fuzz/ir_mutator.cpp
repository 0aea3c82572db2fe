// Few changes of a byte leave IR text valid. So most changes are made to the graph, whose types are then inferred anew.

#include <algorithm>
#include <array>
#include <random>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

class Mutator {
 public:
  Mutator(const Module& source, unsigned seed) : source_(source), random_(seed), mapped_(source.size()) {}

  Graph run() && {
    const NodeId changed = below(source_.size());
    for (NodeId id = 0; id < source_.size(); ++id) {
      Node node = source_[id];
      for (NodeId& operand : node.operands) operand = mapped_[operand];
      const bool is_argument = node.op == Op::input || node.op == Op::offsets;
      if (id == changed && !is_argument) change(node);
      mapped_[id] = append(node);
    }
    for (int added = 0; added < 20 && below(4) > 0; ++added) add_another();
    for (Port port : source_.inputs) {
      for (NodeId& part : port.parts) part = mapped_[part];
      result_.inputs.push_back(std::move(port));
    }
    return_unused_nodes();
    return Graph(std::move(result_));
  }

 private:
  NodeId below(std::size_t end) { return end == 0 ? 0 : random_() % end; }

  // Where the type rule refuses a node, an earlier one stands in.
  NodeId append(const Node& node) {
    try {
      return result_.append(node);
    } catch (const Error&) {
      return below(result_.size());
    }
  }

  std::int64_t another(std::int64_t number) {
    const std::array<std::int64_t, 8> choices{number / 2, (number / 2 * 2) ^ 1, 0, 1, -1, 2, 3, std::int64_t{1} << 62U};
    return choices.at(below(choices.size()));
  }

  Size another(const Size& size) {
    const Shape& some = source_.type(below(source_.size())).shape;
    const Size other = some.empty() ? another(size.constant_term()) : some[below(some.size())];
    const std::array<Size, 6> choices{size + 1, size - 1, size * other, size - other, other, another(1)};
    return choices.at(below(choices.size()));
  }

  void change(Node& node) {
    const auto one_of = [&](auto& values) {
      if (values.empty()) return;
      auto& value = values[below(values.size())];
      value = another(value);
    };
    switch (below(7)) {
      case 0: one_of(node.integers); break;
      case 1: one_of(node.sizes); break;
      case 2: one_of(node.type.shape); break;
      case 3: node.type.target = another(node.type.target); break;
      case 4: node.op = static_cast<Op>(1 + below(static_cast<std::size_t>(Op::pick))); break;
      case 5: node.reducer = static_cast<Reducer>(below(static_cast<std::size_t>(Reducer::argmax) + 1)); break;
      default:
        if (!node.operands.empty()) node.operands[below(node.operands.size())] = below(result_.size());
    }
  }

  void add_another() {
    Node node = result_[below(result_.size())];
    if (has(node.op, property::makes_size)) node.type.target = Size::symbol("made" + std::to_string(random_()));
    change(node);
    change(node);
    if (node.op != Op::input && node.op != Op::offsets) append(node);
  }

  void return_unused_nodes() {
    std::vector<bool> is_used(result_.size());
    for (NodeId id = result_.size(); id-- > 0;) {
      const Node& node = result_[id];
      if (!is_used[id] && node.type.role == ValueType::Role::numbers)
        result_.outputs.push_back({"out", Type::dense(node.type.shape, node.type.dtype), {id}});
      else if (!is_used[id]) continue;
      for (const NodeId operand : node.operands) is_used[operand] = true;
    }
  }

  const Module& source_;
  std::minstd_rand random_;
  std::vector<NodeId> mapped_;
  Module result_;
};

// Empty if it finds no valid change.
std::string mutated_graph(std::string_view text, unsigned seed) {
  try {
    const Graph graph = parse(text);
    return graph.module().size() == 0 ? "" : Mutator(graph.module(), seed).run().str();
  } catch (const Error&) {
    return "";
  }
}

}  // namespace
}  // namespace tracefuse::detail

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t LLVMFuzzerMutate(char* bytes, std::size_t count, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t count, std::size_t most, unsigned seed) {
  const bool is_ir = std::string_view(bytes, count).starts_with("tracefuse ir");
  const std::string text = is_ir && seed % 2 == 0 ? tracefuse::detail::mutated_graph({bytes, count}, seed / 2) : "";
  if (text.empty() || text.size() > most) return LLVMFuzzerMutate(bytes, count, most);
  return text.copy(bytes, most);
}
// NOLINTEND(readability-identifier-naming)
