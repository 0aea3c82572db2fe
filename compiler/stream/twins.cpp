#include "twins.h"

#include <fmt/core.h>

#include <algorithm>

#include "chunk_sizes.h"
#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

using Form = Type::Form;

class TwinMaker {
 public:
  explicit TwinMaker(const Module& original) : original_(original) {
    result_.module = original;
    result_.facts.resize(original.size());
  }

  Twins run(const CutAxes& axes) {
    for (std::size_t input = 0; input < axes.size(); ++input) {
      if (axes[input]) cut_input(input, *axes[input]);
    }
    const Scopes scopes = find_scopes(original_);
    for (NodeId id = 0; id < original_.size(); ++id) {
      const Node& node = original_[id];
      if (node.op == Op::input || node.op == Op::offsets) continue;
      // What is in a loop or a branch runs only there.
      if (scopes.of_node[id] == 0 && !generate(id)) derive(id);
      const auto join = result_.joins.find(id);
      const int level = join != result_.joins.end() ? facts(join->second.partials[0]).level + 1 : level_of(node);
      result_.facts[id].level = level;
      if (has(node.op, property::makes_size)) levels_.try_emplace(*node.type.target.as_symbol(), level);
    }
    for (std::size_t output = 0; output < original_.outputs.size(); ++output) cut_output(output);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Twins::Facts& facts(NodeId id) const { return result_.facts[id]; }
  [[nodiscard]] ValueType type(NodeId id) const { return result_.module.type(id); }

  [[nodiscard]] int level_of(const Node& node) const {
    int level = 0;
    for (const NodeId operand : node.operands) level = std::max(level, facts(operand).level);
    for (const std::string& name : node.symbols()) {
      if (levels_.contains(name)) level = std::max(level, levels_.at(name));
    }
    return level;
  }

  NodeId add(Node node, std::size_t dimension) {
    const bool is_streamed = std::ranges::any_of(node.operands, [&](NodeId each) { return facts(each).is_streamed; });
    const NodeId id = result_.module.append(std::move(node));
    result_.facts.push_back({dimension, is_streamed, level_of(result_.module[id])});
    const Shape shape = type(id).shape;
    for (const std::size_t axis : sizes_.cut_axes(shape)) sizes_.note(shape[axis]);
    return id;
  }

  void add_items(NodeId axis, NodeId twin) {
    const Twins::Facts own = facts(twin);
    const Size items = type(twin).target;
    sizes_.add({items, type(axis).target, *own.dimension});
    levels_[*items.as_symbol()] = own.level;
    if (!own.is_streamed) return;
    const std::string whole = *type(axis).target.as_symbol();
    levels_[whole] = own.level + 1;
    result_.counts[whole] = add({.op = Op::size, .sizes = {items}}, *own.dimension);
  }

  void cut_input(std::size_t input, std::size_t axis) {
    const Port& port = original_.inputs[input];
    Shape shape = port.type.shape();
    auto& dimensions = result_.dimensions;
    const std::size_t dimension =
        std::ranges::find(dimensions, shape[axis], &CutDimension::extent) - dimensions.begin();
    if (dimension == dimensions.size()) {
      const auto symbol = [&](const char* name) { return Size::symbol(fmt::format("chunk{}_{}", dimension, name)); };
      dimensions.push_back({shape[axis], symbol("first"), symbol("rows")});
      sizes_.add({symbol("rows"), shape[axis], dimension, symbol("first")});
    }
    shape[axis] = dimensions[dimension].rows;
    const Type own = port.type.kind() == Kind::awkward ? with_length(port.type, shape[0])
                                                       : Type::dense(shape, port.type.dtype()).on(port.type.device());
    const Port twin = declare_port(result_.module, port.name, own, fmt::format("chunk_input{}_", input));
    result_.inputs[input] = result_.module.inputs.size();
    result_.module.inputs.push_back(twin);
    result_.facts.resize(result_.module.size(), {dimension, true});
    for (std::size_t part = 0; part < port.parts.size(); ++part) {
      const NodeId own_part = twin.parts[part];
      // Beneath a regular dimension of 0, nothing is left to cut.
      if (sizes_.cut_axes(type(own_part).shape).empty()) continue;
      result_.twins[port.parts[part]] = own_part;
      if (type(own_part).is_axis()) add_items(port.parts[part], own_part);
      if (port.type.kind() == Kind::awkward) sizes_.note(type(own_part).rows());
    }
  }

  // What makes an array from its shape alone makes a chunk from the chunk's. Where a chunk's start is known, numbers
  // are sliced from the whole instead, along whichever axis their user needs.
  bool generate(NodeId id) {
    Node node = original_[id];
    const bool has_numbers = node.fill() != nullptr || node.op == Op::broadcast;
    if (!has_numbers && node.op != Op::positions && node.op != Op::regular) return false;
    if (node.op == Op::broadcast && result_.has_streamed_twin(node.operands[0])) return false;
    Shape& shape = node.type.shape;
    Shape from = node.operands.empty() ? Shape() : type(node.operands[0]).shape;
    from.insert(from.begin(), shape.size() - from.size(), 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto own = from[axis] == 1 ? sizes_.of_whole(shape[axis]) : std::nullopt;
      if (!own || (has_numbers && sizes_.base_of(*own)->first)) continue;
      shape[axis] = *own;
      result_.twins[id] = add(std::move(node), sizes_.base_of(*own)->dimension);
      return true;
    }
    return false;
  }

  /// The chunks that there are of a node: its twin, and slices of the whole.
  std::vector<NodeId> chunks_of(NodeId id) {
    std::vector<NodeId> chunks;
    if (result_.twins.contains(id)) chunks.push_back(result_.twins.at(id));
    const ValueType whole = type(id);
    for (std::size_t axis = 0; axis < whole.shape.size() && !whole.is_axis() && !is_complex(whole.dtype); ++axis) {
      const auto own = sizes_.of_whole(whole.shape[axis]);
      const ChunkSizes::Base* base = own ? sizes_.base_of(*own) : nullptr;
      if (base == nullptr || !base->first) continue;
      Node slice{.op = Op::slice,
                 .operands = {id},
                 .type = whole,
                 .integers = std::vector<std::int64_t>(whole.shape.size(), 1),
                 .sizes = Shape(whole.shape.size()),
                 .origin = original_[id].origin};
      slice.type.shape[axis] = *own;
      slice.sizes[axis] = own->substitute({{*base->own.as_symbol(), *base->first}});
      if (!chunks.empty() && type(chunks[0]) == slice.type) continue;
      if (!slices_.contains({id, axis})) slices_[{id, axis}] = add(std::move(slice), base->dimension);
      chunks.push_back(slices_.at({id, axis}));
    }
    return chunks;
  }

  // Tries each operand as each of its chunks and as a whole. The way that leaves the fewest streams behind wins.
  void derive(NodeId id) {
    Node node = original_[id];
    if (node.op == Op::call || has(node.op, property::control)) return;
    std::vector<std::vector<NodeId>> ways;
    std::vector<std::int64_t> counts;
    for (const NodeId operand : node.operands) {
      ways.emplace_back(chunks_of(operand)).push_back(operand);
      counts.push_back(std::ssize(ways.back()));
    }
    std::optional<Node> best;
    std::ptrdiff_t most_streamed = -1;
    std::size_t dimension = 0;
    for_each_item(counts, [&](std::span<const std::int64_t> choice) {
      for (std::size_t i = 0; i < choice.size(); ++i) node.operands[i] = ways[i][choice[i]];
      const auto chunk =
          std::ranges::find_if(node.operands, [&](NodeId each) { return facts(each).dimension.has_value(); });
      const auto streamed = std::ranges::count_if(node.operands, [&](NodeId each) { return facts(each).is_streamed; });
      if (chunk == node.operands.end() || streamed <= most_streamed) return;
      if (auto local = sizes_.localise(result_.module, node)) {
        best = std::move(local);
        most_streamed = streamed;
        dimension = *facts(*chunk).dimension;
      }
    });
    if (!best) return;
    if (!sizes_.cut_axes(best->type.shape).empty()) adopt_twin(id, add(std::move(*best), dimension));
    else if (most_streamed > 0) adopt_partial(id, std::move(*best), dimension);
  }

  void adopt_twin(NodeId id, NodeId twin) {
    const Node& node = original_[id];
    result_.twins[id] = twin;
    if (has(node.op, property::makes_size)) add_items(id, twin);
    // Indices, lists, views and copies are made again from the whole of their operands.
    const bool is_kept =
        node.type.role == ValueType::Role::numbers && !has(node.op, property::view) && node.op != Op::copy;
    if (is_kept && facts(twin).is_streamed && !is_complex(node.type.dtype))
      result_.joins[id] = {.partials = {twin}, .axis = sizes_.cut_axes(type(twin).shape)[0]};
  }

  NodeId logarithm_of(const Node& product, std::size_t dimension) {
    NodeId items = product.operands[0];
    items = add({.op = Op::cast, .operands = {items}, .type = {DType::float64, type(items).shape}}, dimension);
    for (const Op op : {Op::absolute, Op::log2}) items = add({.op = op, .operands = {items}}, dimension);
    return add({.op = Op::reduce, .operands = {items}, .integers = product.integers}, dimension);
  }

  void adopt_partial(NodeId id, Node partial, std::size_t dimension) {
    const Reducer reducer = partial.op == Op::matmul ? Reducer::sum : partial.reducer;
    if (partial.op == Op::reduce && reducer == Reducer::prod && is_float(partial.type.dtype)) {
      const NodeId logarithm = logarithm_of(partial, dimension);
      result_.joins[id] = {Join::Kind::float_product, {add(std::move(partial), dimension), logarithm}};
      return;
    }
    if (!finds_position(reducer)) {
      result_.joins[id] = {Join::Kind::combine, {add(std::move(partial), dimension)}, reducer};
      return;
    }
    // Positions follow those of the chunks before only if the cut axis is the outermost that is searched.
    const Shape from = type(partial.operands[0]).shape;
    if (sizes_.base_of(from[partial.integers[0]]) == nullptr) return;
    Size searched = 1;
    for (const std::int64_t axis : partial.integers) searched = searched * from[axis];
    Node value = partial;
    value.reducer = reducer == Reducer::argmin ? Reducer::min : Reducer::max;
    result_.joins[id] = {Join::Kind::best_position,
                         {add(std::move(partial), dimension), add(std::move(value), dimension),
                          add({.op = Op::size, .sizes = {searched}}, dimension)},
                         reducer};
  }

  // Replaces the parts of an Awkward output by chunks that fit together.
  bool cut_parts(const Type& item, Size length, std::span<NodeId>& parts) {
    if (item.form() == Form::regular) {
      length = length * item.size();
    } else if (item.form() != Form::record) {
      const std::vector<NodeId> chunks = chunks_of(parts[0]);
      const auto found = std::ranges::find(chunks, length, [&](NodeId each) { return type(each).rows(); });
      if (found == chunks.end()) return false;
      parts[0] = *found;
      parts = parts.subspan(1);
      if (item.form() == Form::var) length = type(*found).target;
    }
    return std::ranges::all_of(item.contents(), [&](const Type& content) { return cut_parts(content, length, parts); });
  }

  void cut_output(std::size_t output) {
    Port port = original_.outputs[output];
    if (port.target || std::ranges::none_of(port.parts, [&](NodeId part) { return result_.has_streamed_twin(part); }))
      return;
    std::size_t axis = 0;
    if (port.type.kind() == Kind::awkward) {
      const auto length = sizes_.of_whole(port.type.size());
      std::span<NodeId> parts = port.parts;
      if (!length || !cut_parts(port.type.content(), *length, parts)) return;
      port.type = with_length(port.type, *length);
    } else {
      port.parts[0] = result_.twins.at(port.parts[0]);
      port.type = Type::dense(type(port.parts[0]).shape, port.type.dtype());
      axis = sizes_.cut_axes(port.type.shape())[0];
    }
    result_.outputs.emplace(output, std::pair(std::move(port), axis));
  }

  const Module& original_;
  Twins result_;
  ChunkSizes sizes_;
  std::map<std::pair<NodeId, std::size_t>, NodeId> slices_;
  /// Of the symbols that data decide.
  std::map<std::string, int> levels_;
};

}  // namespace

Twins make_twins(const Module& module, const CutAxes& axes) { return TwinMaker(module).run(axes); }

}  // namespace tracefuse::detail
