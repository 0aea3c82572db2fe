#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recorder.h"
#include "tracefuse/tracer.h"

namespace tracefuse::detail {

/// An array's structure over graph nodes. Under NumPy's rules it is one leaf of any rank. Under Awkward's, each
/// leaf has one axis, with an item for every item of the innermost lists around it.
struct Columns {
  enum class Form : std::uint8_t { leaf, list, option, record, opaque };

  Form form = Form::leaf;
  /// The numbers, the handles of opaque items, the axis, or where an option is present.
  NodeId node = 0;
  std::vector<Columns> contents{};
  std::vector<std::string> fields{};
  std::string name{};

  static Columns leaf(NodeId values) { return {Form::leaf, values}; }
  static Columns list(NodeId axis, Columns content) { return {Form::list, axis, {std::move(content)}}; }
  /// Merges with an option directly inside.
  static Columns option(Recorder& recorder, NodeId present, Columns content);

  [[nodiscard]] bool is(Form other) const { return form == other; }
  [[nodiscard]] const Columns& content() const { return contents.at(0); }
  [[nodiscard]] const Columns& without_option() const { return is(Form::option) ? content() : *this; }
  /// What lies beneath all lists and options.
  [[nodiscard]] const Columns& innermost() const {
    return is(Form::list) || is(Form::option) ? content().innermost() : *this;
  }
  /// The lists around `innermost`.
  [[nodiscard]] int depth() const;
  /// A field's name, or its position in a tuple.
  [[nodiscard]] std::string field(std::size_t position) const {
    return fields.empty() ? std::to_string(position) : fields.at(position);
  }
  [[nodiscard]] std::optional<std::size_t> find_field(const std::string& wanted) const;
};

struct Value {
  Kind kind = Kind::numpy;
  Columns columns{};
  /// Under Awkward's rules. A reduction to one number that may be None has no length.
  std::optional<Size> length{};

  static Value dense(NodeId node) { return {Kind::numpy, Columns::leaf(node)}; }
  static Value awkward(Columns columns, Size length) { return {Kind::awkward, std::move(columns), std::move(length)}; }
};

/// The size of a regular axis.
std::optional<Size> regular_size(const Recorder& recorder, NodeId axis);
Type type_of(const Recorder& recorder, const Value& value);
/// Throws unless the value holds numbers.
DType dtype_of(const Recorder& recorder, const Value& value);
/// Arranges `items` in row-major order.
Value regular_lists(Recorder& recorder, Columns items, const Shape& shape);
/// A dense array as regular lists. Single numbers stay as they are.
Value to_awkward(Recorder& recorder, const Value& value);
/// The one node of any rank, if there are only regular lists of numbers.
std::optional<NodeId> to_dense(Recorder& recorder, const Value& value);

/// An array as every view of it sees it. A write replaces `current`.
struct Variable {
  std::shared_ptr<Recorder> recorder;
  Value current;
  /// Whether NumPy would surely hold it in row-major order, given that it so holds the arguments that are.
  bool is_row_major = true;
  /// The loop body or arm that made it, and alone may write it.
  int region = 0;
  int writes = 0;
  /// In the order of making.
  int number = 0;
  /// The nodes whose memory a NumPy array may share with Awkward arrays, and the first variable that can be one.
  std::set<NodeId> shared{};
  int shared_since = 0;
};

/// What a tracer is: a variable, and the nodes, less their operand, that map its positions.
struct View {
  std::shared_ptr<Variable> base;
  std::vector<Node> steps;
  /// NumPy merges axes in a view if they are contiguous, and otherwise in a copy. The two differ after a write.
  struct Merge {
    int writes_before = 0;
    bool is_surely_view = false;
  };
  std::optional<Merge> merge{};

  /// Throws UnsupportedError unless NumPy would surely share memory with the variable.
  void rely_on_sharing() const;
};

/// Opens the public classes to this folder.
struct Access {
  static TypeTracer tracer(View view) { return TypeTracer(std::make_shared<const View>(std::move(view))); }
  static const View& view(const TypeTracer& tracer) { return *tracer.view_; }
  static const auto& value(const Operand& operand) { return operand.value_; }
  static const Key::Item& item(const Key& key) { return key.item_; }
  static Operand::Where where(const Operand& operand) { return operand.where_; }
  static Operand::Where where(const Key& key) { return key.where_; }
};

struct Expr;

/// One call by the user: finds the trace of its operands, and names the nodes and errors made while it lasts.
class Call {
 public:
  Call(std::string_view function, const std::vector<Operand>& operands);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] Recorder& recorder() const { return *recorder_; }
  /// A number that may be None is required not to be.
  [[nodiscard]] Value read(const Operand& operand) const;
  [[nodiscard]] Value read_awkward(const Operand& operand) const;
  [[nodiscard]] std::vector<Value> read_all(const std::vector<Operand>& operands) const;
  [[nodiscard]] NodeId read_dense(const Operand& operand) const;
  [[nodiscard]] TypeTracer result(Value value) const;
  /// A new array, whatever `composed` is a view of.
  [[nodiscard]] TypeTracer result(const TypeTracer& composed) const;
  [[nodiscard]] TypeTracer result(const Expr& dense) const;
  /// A dense operand as NumPy's `asarray` gives it, but sharing no writes.
  [[nodiscard]] TypeTracer array(const Operand& operand) const { return result(Value::dense(read_dense(operand))); }
  /// `viewed`, which first operands lead to from `source`, as a view of the same variable.
  [[nodiscard]] TypeTracer view(const Operand& source, NodeId viewed) const;
  [[nodiscard]] TypeTracer view(const Operand& source, const std::vector<Node>& steps) const;
  [[noreturn]] void fail(ErrorKind kind, const std::string& message) const { recorder_->fail(kind, message); }

 private:
  std::shared_ptr<Recorder> recorder_;
  std::vector<std::shared_ptr<Variable>> numpy_operands_;
  bool is_outermost_ = false;
  bool is_row_major_ = true;
};

/// The current value that a tracer shows.
Value value_of(const TypeTracer& tracer);

/// What one of a view's steps makes of a node.
NodeId apply_step(Recorder& recorder, Node step, NodeId node);

/// An axis counted from the outside. Throws AxisError.
int resolve_axis(const Recorder& recorder, int axis, int ndim);

}  // namespace tracefuse::detail
