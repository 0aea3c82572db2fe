#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "scanner.h"
#include "text_format.h"
#include "tracefuse/ir/graph.h"

namespace tracefuse {
namespace detail {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text, "IR text", longest_ir_text) {}

  Module run() && {
    read_header();
    while (!scanner_.accept_word("end")) {
      if (scanner_.peek() == '%') read_node();
      else if (scanner_.accept_word("input")) module_.inputs.push_back(read_port());
      else if (scanner_.accept_word("output")) module_.outputs.push_back(read_port());
      else if (scanner_.accept_word("guard")) read_guard();
      else if (accept_label("arguments")) module_.arguments = read_nesting();
      else if (accept_label("returns")) module_.returns = read_nesting();
      else
        scanner_.fail(scanner_.at_end() ? "the text stops before 'end'" : "expected a node, a port, a guard or 'end'");
    }
    if (!scanner_.at_end()) scanner_.fail("unexpected text after 'end'");
    return std::move(module_);
  }

 private:
  void read_header() {
    scanner_.accept("\xEF\xBB\xBF");
    if (!scanner_.accept_word("tracefuse") || !scanner_.accept_word("ir"))
      scanner_.fail("expected 'tracefuse ir' and a version");
    if (const std::int64_t version = scanner_.integer(); version != text_version) {
      scanner_.fail(
          fmt::format("this is version {} of the format, and this tracefuse reads version {}", version, text_version));
    }
  }

  bool accept_label(std::string_view label) {
    if (!scanner_.accept_word(label)) return false;
    scanner_.expect("=");
    return true;
  }

  NodeId read_reference() {
    scanner_.expect("%");
    const std::int64_t id = scanner_.integer();
    if (!std::in_range<NodeId>(id)) scanner_.fail("there is no such node");
    return static_cast<NodeId>(id);
  }

  Port read_port() {
    Port port;
    port.name = scanner_.name();
    scanner_.expect(":");
    port.type = read_type(scanner_);
    scanner_.expect("=");
    scanner_.expect("[");
    scanner_.list("]", [&] { port.parts.push_back(read_reference()); });
    port.is_row_major = scanner_.accept_word("row_major");
    if (accept_label("replaces")) port.target = scanner_.integer();
    return port;
  }

  Nesting read_nesting() {
    const Scanner::Nested nested(scanner_);
    Nesting nesting;
    nesting.tag = scanner_.word();
    if (scanner_.peek() == '"') nesting.text = scanner_.string();
    if (scanner_.accept("(")) scanner_.list(")", [&] { nesting.children.push_back(read_nesting()); });
    return nesting;
  }

  ValueType read_value_type() {
    ValueType type;
    while (true) {
      const bool is_optional = scanner_.accept("?");
      if (is_optional && scanner_.peek_word() != "index") scanner_.fail("only an index can be optional");
      Scanner ahead = scanner_;
      const std::string word = ahead.peek_word().empty() ? "" : ahead.word();
      if (const auto dtype = parse_dtype(word); dtype && ahead.peek() != '*') {
        scanner_ = ahead;
        type.dtype = *dtype;
        return type;
      }
      if ((word == "index" || word == "lists") && ahead.accept("[")) {
        scanner_ = ahead;
        type.role = word == "index" ? ValueType::Role::index : ValueType::Role::axis;
        if (is_optional) type.role = ValueType::Role::optional_index;
        type.target = read_size(scanner_);
        scanner_.expect("]");
        return type;
      }
      type.shape.push_back(read_dimension(scanner_));
    }
  }

  Scalar read_scalar(DType dtype) {
    const std::string_view text = scanner_.literal();
    const auto value = Scalar::parse(dtype, text);
    if (!value) scanner_.fail(fmt::format("'{}' is not a value of {}", text, to_string(dtype)));
    return *value;
  }

  Failure read_failure() {
    scanner_.expect("else");
    const auto* kind = std::ranges::find(error_names, scanner_.word());
    if (kind == error_names.end()) scanner_.fail("unknown kind of error");
    return {static_cast<ErrorKind>(kind - error_names.begin()), scanner_.string()};
  }

  std::shared_ptr<const Origin> read_origin(std::string_view comment = {}) {
    if (!scanner_.accept("@")) return nullptr;
    Origin origin;
    origin.function = scanner_.name();
    if (scanner_.peek() == '"') {
      origin.file = scanner_.string();
      scanner_.expect(":");
      origin.line = static_cast<int>(scanner_.integer());
      std::string& source = sources_[{origin.file, origin.line}];
      if (const std::string label = source_label(origin); comment.starts_with(label))
        source = comment.substr(label.size());
      origin.source = source;
    }
    return std::make_shared<const Origin>(std::move(origin));
  }

  void read_op(Node& node) {
    const std::string name = scanner_.word();
    const auto op = parse_op(name);
    if (!op) scanner_.fail(fmt::format("there is no op '{}'", name));
    node.op = *op;
    if (!has_reducer(node.op)) return;
    scanner_.expect(".");
    const auto reducer = parse_reducer(scanner_.word());
    if (!reducer) scanner_.fail("unknown reducer");
    node.reducer = *reducer;
  }

  void read_operands(Node& node) {
    if (scanner_.accept("(")) scanner_.list(")", [&] { node.operands.push_back(read_reference()); });
  }

  void read_attributes(Node& node) {
    read_operands(node);
    if (node.op == Op::constant) read_bracketed([&] { node.values.push_back(read_scalar(node.type.dtype)); });
    if (accept_label(sizes_label(node.op))) read_bracketed([&] { node.sizes.push_back(read_size(scanner_)); });
    if (accept_label(integers_label(node.op))) read_bracketed([&] { node.integers.push_back(scanner_.integer()); });
    if (node.op == Op::transfer) {
      if (!scanner_.accept_word("to")) scanner_.fail("expected 'to' and a device");
      node.device = read_device(scanner_);
    }
    if (has_failure(node.op)) node.failure = read_failure();
  }

  void read_call(Node& node) {
    Callee callee{scanner_.string()};
    read_operands(node);
    scanner_.expect("->");
    std::vector<ValueType> results;
    read_bracketed([&] {
      if (results.emplace_back(read_value_type()).role != ValueType::Role::numbers)
        scanner_.fail("a call gives numbers");
    });
    if (accept_label("ignored")) read_bracketed([&] { callee.ignored.push_back(scanner_.integer()); });
    callee.is_conditional = scanner_.accept_word("if");
    if (callee.is_conditional) node.operands.push_back(read_reference());
    if (scanner_.accept_word("with")) callee.parameters = scanner_.string();
    const ValueType declared = node.type;
    node = Node::call(std::move(callee), node.operands, results);
    node.type = declared;
  }

  void read_node() {
    const Scanner at_start = scanner_;
    const std::string_view comment = scanner_.take_comment();
    if (read_reference() != module_.size()) at_start.fail(fmt::format("expected node %{}", module_.size()));
    scanner_.expect(":");
    Node node{.type = read_value_type()};
    scanner_.expect("=");
    read_op(node);
    if (node.op == Op::call) read_call(node);
    else read_attributes(node);
    node.origin = read_origin(comment);

    const ValueType declared = node.type;
    try {
      const ValueType& inferred = module_.type(module_.append(std::move(node)));
      if (inferred != declared) throw TypeError(fmt::format("the type is {}, not {}", inferred.str(), declared.str()));
    } catch (const Error& error) {
      at_start.fail(error.what());
    }
  }

  template <class Read>
  void read_bracketed(Read read) {
    scanner_.expect("[");
    scanner_.list("]", read);
  }

  void read_guard() {
    const NodeId value = read_reference();
    if (value >= module_.size()) scanner_.fail("a guard names a node that is not defined");
    scanner_.expect("==");
    module_.guards.push_back({value, read_scalar(module_.type(value).dtype), read_failure(), read_origin()});
  }

  Scanner scanner_;
  Module module_;
  /// By file and line.
  std::map<std::pair<std::string, int>, std::string> sources_;
};

}  // namespace
}  // namespace detail

Graph parse(std::string_view text) { return Graph(detail::Parser(text).run()); }

}  // namespace tracefuse
