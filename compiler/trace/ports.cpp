#include "ports.h"

#include <fmt/core.h>

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

Columns make_input(Recorder& recorder, const Type& type, const Size& length, const std::string& name,
                   std::vector<NodeId>& parts) {
  recorder.origin = std::make_shared<const Origin>(Origin{"", 0, "argument " + name});
  const auto part = [&](NodeId id) { return parts.emplace_back(id); };
  switch (type.form()) {
    case Type::Form::number: return Columns::leaf(part(recorder.input({type.dtype(), {length}})));
    case Type::Form::opaque:
      return {.form = Form::opaque, .node = part(recorder.input({DType::int64, {length}})), .name = type.name()};
    case Type::Form::regular: {
      const NodeId axis = recorder.regular(length, type.size());
      return Columns::list(axis, make_input(recorder, type.content(), length * type.size(), name, parts));
    }
    case Type::Form::var: {
      const Size items = recorder.new_symbol("items");
      recorder.item_counts.insert(*items.as_symbol());
      const NodeId raw = recorder.input({DType::int64, {length + 1}});
      const NodeId axis = part(recorder.add({.op = Op::offsets, .operands = {raw}, .type = {.target = items}}));
      recorder.list_names[axis] = name;
      return Columns::list(axis, make_input(recorder, type.content(), items, name, parts));
    }
    case Type::Form::option: {
      const NodeId present = part(recorder.input({DType::bool_, {length}}));
      return Columns::option(recorder, present, make_input(recorder, type.content(), length, name, parts));
    }
    case Type::Form::record: break;
  }
  Columns record{.form = Form::record, .fields = type.fields(), .name = type.name()};
  for (std::size_t i = 0; i < type.contents().size(); ++i)
    record.contents.push_back(make_input(recorder, type.contents()[i], length, name + "." + type.field(i), parts));
  return record;
}

}  // namespace

Value declare_input(Recorder& recorder, const std::string& name, const Type& type,
                    const std::optional<Scalar>& number) {
  recorder.origin = std::make_shared<const Origin>(Origin{"", 0, "argument " + name});
  Port port{name, type, {}};
  Value value;
  if (type.kind() != Kind::awkward) {
    port.parts = {recorder.input({type.dtype(), type.shape()},
                                 (number || type.kind() == Kind::python) && !is_complex(type.dtype()), number)};
    value = {type.kind(), Columns::leaf(port.parts[0])};
  } else if (type.form() == Type::Form::regular) {
    value = Value::awkward(make_input(recorder, type.content(), type.size(), name, port.parts), type.size());
  } else {
    recorder.fail(ErrorKind::type,
                  fmt::format("{0} is the type of one item; give it a length, as in n * {0}", type.str()));
  }
  recorder.module.inputs.push_back(std::move(port));
  recorder.origin.reset();
  return value;
}

void collect_parts(const Recorder& recorder, const Columns& columns, std::vector<NodeId>& parts) {
  const bool is_regular = columns.is(Form::list) && regular_size(recorder, columns.node);
  if (!columns.is(Form::record) && !is_regular) parts.push_back(columns.node);
  for (const Columns& content : columns.contents) collect_parts(recorder, content, parts);
}

}  // namespace tracefuse::detail
