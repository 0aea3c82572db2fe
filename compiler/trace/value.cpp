#include "value.h"

#include <fmt/core.h>

#include <algorithm>

#include "complex_parts.h"
#include "sharing.h"
#include "tracefuse/ir/limits.h"

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

Type item_type(const Recorder& recorder, const Columns& columns) {
  std::vector<Type> contents(columns.contents.size());
  std::ranges::transform(columns.contents, contents.begin(),
                         [&](const Columns& each) { return item_type(recorder, each); });
  switch (columns.form) {
    case Form::leaf: return recorder.dtype(columns.node);
    case Form::option: return Type::option(contents[0]);
    case Form::record: return Type::record(columns.fields, contents, columns.name);
    case Form::opaque: return Type::opaque(columns.name);
    case Form::list: break;
  }
  const auto size = regular_size(recorder, columns.node);
  return size ? Type::regular(*size, contents[0]) : Type::var(contents[0]);
}

void check_extent(const Recorder& recorder, const Columns& columns, int depth, std::size_t& parts) {
  if (depth >= deepest_nesting)
    recorder.fail(ErrorKind::value, fmt::format("a type cannot be nested more than {} deep", deepest_nesting));
  if (++parts > most_type_parts)
    recorder.fail(ErrorKind::unsupported, fmt::format("a type cannot have more than {} parts", most_type_parts));
  for (const Columns& content : columns.contents) check_extent(recorder, content, depth + 1, parts);
}

// Transposes compose, and so do reshapes. A loop that goes back and forth then adds no steps.
void add_step(const Recorder& recorder, std::vector<Node>& steps, Node step) {
  const bool composes = !steps.empty() && steps.back().op == step.op && !steps.back().operands.empty();
  if (composes && step.op == Op::transpose) {
    for (std::int64_t& axis : step.integers) axis = steps.back().integers[axis];
  } else if (!composes || step.op != Op::reshape ||
             product(recorder.shape(steps.back().operands[0])) != product(steps.back().type.shape)) {
    steps.push_back(std::move(step));
    return;
  }
  step.operands = steps.back().operands;
  steps.back() = std::move(step);
}

// Literals take the widest dtype of their kind, like Python's.
Scalar widen(const Scalar& literal) {
  if (is_float(literal.dtype())) return literal.cast(DType::float64);
  const bool keeps_dtype =
      literal.dtype() == DType::bool_ || (is_unsigned(literal.dtype()) && literal.as<std::int64_t>() < 0);
  return keeps_dtype ? literal : literal.cast(DType::int64);
}

}  // namespace

Columns Columns::option(Recorder& recorder, NodeId present, Columns content) {
  if (!content.is(Form::option)) return {Form::option, present, {std::move(content)}};
  if (content.node != present) content.node = recorder.add(Op::bitwise_and, {present, content.node});
  return content;
}

int Columns::depth() const {
  if (is(Form::list)) return 1 + content().depth();
  return is(Form::option) ? content().depth() : 0;
}

std::optional<std::size_t> Columns::find_field(const std::string& wanted) const {
  for (std::size_t position = 0; is(Form::record) && position < contents.size(); ++position) {
    if (field(position) == wanted) return position;
  }
  return std::nullopt;
}

std::optional<Size> regular_size(const Recorder& recorder, NodeId axis) {
  const Node& node = recorder.module[axis];
  return node.op == Op::regular ? std::optional(node.sizes[0]) : std::nullopt;
}

Type type_of(const Recorder& recorder, const Value& value) {
  if (value.kind != Kind::awkward) {
    return Type::dense(recorder.shape(value.columns.node), recorder.dtype(value.columns.node)).with_kind(value.kind);
  }
  const Type item = item_type(recorder, value.columns);
  return value.length ? Type::regular(*value.length, item).with_kind(Kind::awkward) : item;
}

DType dtype_of(const Recorder& recorder, const Value& value) {
  const Columns& innermost = value.columns.innermost();
  if (innermost.is(Form::record)) {
    recorder.fail(ErrorKind::type,
                  fmt::format("cannot compute on the records of {}; pick a field", type_of(recorder, value).str()));
  }
  if (innermost.is(Form::opaque)) {
    recorder.fail(ErrorKind::unsupported,
                  fmt::format("cannot compute on {}; do this step outside the compiled function", innermost.name));
  }
  return recorder.dtype(innermost.node);
}

Value regular_lists(Recorder& recorder, Columns items, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    items = Columns::list(recorder.regular(product(std::span(shape).first(axis)), shape[axis]), std::move(items));
  }
  return Value::awkward(std::move(items), shape[0]);
}

Value to_awkward(Recorder& recorder, const Value& value) {
  if (value.kind == Kind::awkward) return value;
  const Shape shape = recorder.shape(value.columns.node);
  if (shape.empty()) return value;
  return regular_lists(recorder, Columns::leaf(recorder.view(Op::reshape, value.columns.node, {product(shape)})),
                       shape);
}

std::optional<NodeId> to_dense(Recorder& recorder, const Value& value) {
  if (!value.length) return value.columns.node;
  Shape shape{*value.length};
  const Columns* columns = &value.columns;
  for (; columns->is(Form::list); columns = &columns->content()) {
    const auto size = regular_size(recorder, columns->node);
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return columns->is(Form::leaf) ? std::optional(recorder.view(Op::reshape, columns->node, shape)) : std::nullopt;
}

void View::rely_on_sharing() const {
  if (!merge) return;
  if (!merge->is_surely_view) {
    // A reshape that is only returned is read in no call of the user's, so the write is named.
    const Recorder& recorder = *base->recorder;
    Node{.origin = recorder.origin ? recorder.origin : recorder.module[base->current.columns.node].origin}.fail(
        ErrorKind::unsupported,
        "an array is written while a reshape of it is in use, and only the memory layout would tell whether NumPy "
        "makes that a view. Write `.copy()` before the reshape, or after it");
  }
  base->recorder->relies_on_row_major = true;
}

NodeId apply_step(Recorder& recorder, Node step, NodeId node) {
  if (step.op == Op::conform || step.op == Op::broadcast) return recorder.view(step.op, node, step.type.shape);
  step.operands.resize(std::max<std::size_t>(step.operands.size(), 1));
  step.operands[0] = node;
  return recorder.add(std::move(step));
}

Value value_of(const TypeTracer& tracer) {
  const View& view = Access::view(tracer);
  if (view.merge && view.merge->writes_before != view.base->writes) view.rely_on_sharing();
  Value value = view.base->current;
  for (const Node& step : view.steps) value.columns.node = apply_step(*view.base->recorder, step, value.columns.node);
  return value;
}

Call::Call(std::string_view function, const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    const auto* tracer = std::get_if<TypeTracer>(&Access::value(operand));
    if (tracer == nullptr) continue;
    const auto& recorder = Access::view(*tracer).base->recorder;
    if (recorder->is_finished || (recorder_ && recorder_ != recorder)) {
      throw ValueError(
          fmt::format("{}: a tracer is used outside the trace that made it; return it from the traced "
                      "function, or pass it as an argument",
                      function));
    }
    recorder_ = recorder;
    const View& view = Access::view(*tracer);
    const auto reorders = [](const Node& step) { return step.op == Op::transpose || step.op == Op::restride; };
    const Value& value = view.base->current;
    refuse_if_overwritten(*view.base);
    if (value.kind == Kind::numpy) numpy_operands_.push_back(view.base);
    const bool has_one_axis = value.kind != Kind::awkward && recorder->module.type(value.columns.node).shape.size() < 2;
    is_row_major_ =
        is_row_major_ && (view.base->is_row_major || has_one_axis) && std::ranges::none_of(view.steps, reorders);
  }
  if (!recorder_) throw TypeError(fmt::format("{}: one operand at least must be a tracer", function));
  if (recorder_->origin) return;

  const Operand::Where where = Access::where(operands[0]);
  Origin origin =
      recorder_->locator ? recorder_->locator() : Origin{where.file_name(), static_cast<int>(where.line()), {}};
  if (origin.function.empty()) origin.function = function;
  recorder_->origin = std::make_shared<const Origin>(std::move(origin));
  is_outermost_ = true;
}

Call::~Call() {
  if (is_outermost_) recorder_->origin.reset();
}

Value Call::read(const Operand& operand) const {
  if (const auto* literal = std::get_if<Scalar>(&Access::value(operand))) {
    return {Kind::python, Columns::leaf(recorder_->fill(widen(*literal)))};
  }
  if (const auto* size = std::get_if<Size>(&Access::value(operand)))
    return {Kind::python, Columns::leaf(recorder_->number(*size))};
  if (const auto* parts = std::get_if<std::pair<double, double>>(&Access::value(operand))) {
    const std::vector<NodeId> both{recorder_->fill(Scalar(parts->first)), recorder_->fill(Scalar(parts->second))};
    return {Kind::python, Columns::leaf(recorder_->add(Op::complex, both))};
  }
  Value value = value_of(std::get<TypeTracer>(Access::value(operand)));
  if (value.kind != Kind::awkward || value.length) return value;
  const Failure failure{ErrorKind::type, "an operand is None, because it reduces an empty array"};
  return Value::dense(recorder_->require(value.columns.node, failure, value.columns.content().node));
}

Value Call::read_awkward(const Operand& operand) const {
  Value value = to_awkward(*recorder_, read(operand));
  if (!value.length) recorder_->fail(ErrorKind::type, "needs an array, not a single number");
  return value;
}

std::vector<Value> Call::read_all(const std::vector<Operand>& operands) const {
  std::vector<Value> values(operands.size());
  std::ranges::transform(operands, values.begin(), [&](const Operand& operand) { return read(operand); });
  return values;
}

NodeId Call::read_dense(const Operand& operand) const {
  const Value value = read(operand);
  if (value.kind == Kind::awkward) {
    recorder_->fail(ErrorKind::unsupported,
                    fmt::format("is compiled for NumPy arrays only, and this is the Awkward array {}",
                                type_of(*recorder_, value).str()));
  }
  return value.columns.node;
}

TypeTracer Call::result(Value value) const {
  std::size_t parts = 0;
  check_extent(*recorder_, value.columns, 1, parts);
  const bool has_one_axis = value.kind != Kind::awkward && recorder_->shape(value.columns.node).size() < 2;
  if (value.kind == Kind::awkward) {
    for (const auto& operand : numpy_operands_) note_lent(*operand, value);
  }
  Variable variable{recorder_, std::move(value), is_row_major_ || has_one_axis, recorder_->region.number};
  variable.number = recorder_->variables++;
  return Access::tracer({std::make_shared<Variable>(std::move(variable)), {}});
}

TypeTracer Call::result(const TypeTracer& composed) const {
  return result(Expr{recorder_.get(), read_dense(composed)});
}

TypeTracer Call::result(const Expr& dense) const {
  return result(Value::dense(recorder_->module[dense.id].op == Op::input ? dense.apply(Op::copy).id : dense.id));
}

TypeTracer Call::view(const Operand& source, NodeId viewed) const {
  // The steps of a complex array are those of its real part.
  const auto real_part = [&](NodeId id) {
    return is_complex(recorder_->dtype(id)) ? Complex::of({recorder_.get(), id}).re.id : id;
  };
  const NodeId from = real_part(read_dense(source));
  std::vector<Node> steps;
  for (NodeId id = real_part(viewed); id != from; id = steps.front().operands.at(0))
    steps.insert(steps.begin(), recorder_->module[id]);
  return view(source, steps);
}

TypeTracer Call::view(const Operand& source, const std::vector<Node>& steps) const {
  const auto* given = std::get_if<TypeTracer>(&Access::value(source));
  View view = Access::view(given != nullptr && given->kind() == Kind::numpy ? *given : array(source));
  for (const Node& step : steps) add_step(*recorder_, view.steps, step);
  if (view.steps.size() > most_view_steps) {
    fail(ErrorKind::unsupported,
         fmt::format("views cannot be taken one of another more than {} times; copy one of them", most_view_steps));
  }
  return Access::tracer(std::move(view));
}

int resolve_axis(const Recorder& recorder, int axis, int ndim) {
  if (axis < -ndim || axis >= ndim) {
    recorder.fail(ErrorKind::axis, fmt::format("axis {} is out of bounds for an array of dimension {}", axis, ndim));
  }
  return axis < 0 ? axis + ndim : axis;
}

}  // namespace tracefuse::detail
