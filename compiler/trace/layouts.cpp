// Reading an argument through its own indices, starts and stops, so that nothing is packed before a call.

#include <fmt/core.h>

#include "../passes/dead_code.h"
#include "lists.h"
#include "ports.h"
#include "tracefuse/trace.h"

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

class Adapter {
 public:
  explicit Adapter(const Module& source) : source_(source), mapped_(source.size()) {
    for (const Port& port : source.inputs) {
      for (const std::string& name : port.type.symbols()) recorder_.symbols.insert(name);
    }
  }

  Graph run(const std::vector<std::vector<Type>>& pieces) && {
    std::vector<Value> arguments;
    arguments.reserve(pieces.size());
    std::vector<std::size_t> first_pieces(pieces.size());
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      first_pieces[i] = recorder_.module.inputs.size();
      arguments.push_back(declare(source_.inputs.at(i), pieces[i]));
    }
    for (std::size_t i = 0; i < pieces.size(); ++i) bind(source_.inputs[i], arguments[i]);
    for (NodeId id = 0; id < source_.size(); ++id) {
      if (source_[id].op != Op::input && source_[id].op != Op::offsets) mapped_[id] = copy(source_[id]);
    }
    Module& module = recorder_.module;
    for (Guard guard : source_.guards) {
      guard.value = mapped_[guard.value];
      module.guards.push_back(std::move(guard));
    }
    for (Port port : source_.outputs) {
      port.type = port.type.map_sizes([&](const Size& size) { return size.substitute(sizes_); });
      for (NodeId& part : port.parts) part = mapped_[part];
      if (port.target) port.target = first_pieces[*port.target];
      module.outputs.push_back(std::move(port));
    }
    return Graph(without_dead_code(module));
  }

 private:
  Value declare(const Port& port, const std::vector<Type>& pieces) {
    if (pieces.empty()) {
      Value value = declare_input(recorder_, port.name, port.type);
      recorder_.module.inputs.back().is_row_major = port.is_row_major;
      return value;
    }
    if (port.type.kind() != Kind::awkward || !port.type.device().is_host()) mismatch(port);
    std::vector<Value> values;
    for (const Type& item : pieces) {
      const std::string name = values.empty() ? port.name : fmt::format("{} (content {})", port.name, values.size());
      const Size length = values.empty() ? port.type.size() : recorder_.new_symbol("content");
      values.push_back(declare_input(recorder_, name, Type::regular(length, item).with_kind(Kind::awkward)));
    }
    recorder_.origin = std::make_shared<const Origin>(Origin{"", 0, "argument " + port.name});
    return {Kind::awkward, resolve(values[0].columns, values), values[0].length};
  }

  Columns resolve(const Columns& columns, const std::vector<Value>& pieces) {
    if (!columns.is(Form::record) || !columns.name.starts_with('\1'))
      return map_contents(recorder_, columns, [&](const Columns& content) { return resolve(content, pieces); });
    Value piece = pieces.at(std::stoul(columns.name.substr(columns.name.find(' '))));
    piece.columns = resolve(piece.columns, pieces);
    const Expr first = Expr{&recorder_, columns.contents.front().node}.to(DType::int64);
    const Expr end = repeated(recorder_, piece.length.value(), first.shape()[0]);
    const auto required = [&](Expr holds, const char* message, Expr value) {
      return Expr{&recorder_, recorder_.require_rows(holds.id, {ErrorKind::value, message}, value.id)};
    };
    if (columns.name.starts_with("\1ranges")) {
      const Expr stop = Expr{&recorder_, columns.contents.back().node}.to(DType::int64);
      const Expr holds = (first == stop) | ((first >= 0) & (first < stop) & (stop <= end));
      return slice_lists(as_one_list(recorder_, piece),
                         recorder_.view(Op::broadcast, recorder_.positions(1), first.shape()), first,
                         required(holds, "starts and stops decrease or overrun", stop - first));
    }
    const bool is_option = columns.name.starts_with("\1option");
    const Expr positions =
        required(is_option ? first < end : (first >= 0) & (first < end), "the index is out of bounds", first);
    const Columns items = take(recorder_, piece.columns, as_index(positions, piece.length.value()));
    return is_option ? Columns::option(recorder_, (first >= 0).id, items) : items;
  }

  [[noreturn]] static void mismatch(const Port& port) {
    throw TypeError(
        fmt::format("argument {} is not of the type that the program takes, {}", port.name, port.type.declaration()));
  }

  void bind(const Port& port, const Value& value) {
    std::size_t part = 0;
    if (port.type.kind() == Kind::awkward) bind(port, port.type.content(), value.columns, part);
    else mapped_[port.parts[0]] = value.columns.node;
  }

  // Fields match by name, as when the argument is packed.
  void bind(const Port& port, const Type& wanted, const Columns& given, std::size_t& part) {
    if (wanted.form() == Type::Form::record) {
      for (std::size_t i = 0; i < wanted.contents().size(); ++i) {
        const auto position = given.find_field(wanted.field(i));
        if (!position) mismatch(port);
        bind(port, wanted.contents()[i], given.contents[*position], part);
      }
      return;
    }
    const Type own = type_of(recorder_, {Kind::awkward, given});
    if (own.form() != wanted.form() || own.name() != wanted.name()) mismatch(port);
    if (wanted.form() == Type::Form::number && own.dtype() != wanted.dtype()) mismatch(port);
    if (wanted.form() == Type::Form::regular && own.size() != wanted.size().substitute(sizes_)) {
      if (wanted.size().constant()) mismatch(port);
      throw UnsupportedError(
          fmt::format("argument {} has an index, or starts and stops, and a symbol for an inner dimension; write that "
                      "as a number, or use ak.to_packed",
                      port.name));
    }
    if (wanted.form() == Type::Form::var)
      sizes_[*source_.type(port.parts[part]).target.as_symbol()] = recorder_.type(given.node).target;
    if (wanted.form() != Type::Form::regular) mapped_[port.parts[part++]] = given.node;
    if (!wanted.contents().empty()) bind(port, wanted.content(), given.content(), part);
  }

  NodeId copy(Node node) {
    for (NodeId& operand : node.operands) operand = mapped_[operand];
    for (Size& size : node.type.shape) size = size.substitute(sizes_);
    for (Size& size : node.sizes) size = size.substitute(sizes_);
    const Size items = node.type.target;
    const bool makes_size = has(node.op, property::makes_size);
    node.type.target = makes_size ? recorder_.new_symbol("k") : items.substitute(sizes_);
    recorder_.origin = node.origin;
    const NodeId id = recorder_.add(std::move(node));
    if (makes_size) sizes_[*items.as_symbol()] = recorder_.type(id).target;
    return id;
  }

  const Module& source_;
  Recorder recorder_;
  std::vector<NodeId> mapped_;
  SizeSubstitution sizes_;
};

}  // namespace

Graph with_layouts(const Graph& graph, const std::vector<std::vector<Type>>& pieces) {
  return Adapter(graph.module()).run(pieces);
}

}  // namespace tracefuse::detail
