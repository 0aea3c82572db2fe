#include "tracefuse/trace.h"

#include <fmt/core.h>

#include <algorithm>

#include "../passes/dead_code.h"
#include "../passes/rewriter.h"
#include "ports.h"
#include "sharing.h"
#include "tracefuse/runtime/lazy_array.h"
#include "tracefuse/runtime/rows.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse {
namespace detail {
namespace {

// Awkward's inner dimensions are part of an array's type, so only its length becomes a symbol.
Type generalise(Recorder& recorder, const Type& example) {
  const auto symbol_for = [&](const Size& size) -> Size {
    if (size == 1) return 1;
    Size symbol = recorder.new_symbol("n");
    recorder.example_sizes[*symbol.as_symbol()] = size.constant_term();
    return symbol;
  };
  if (example.kind() != Kind::awkward || example.form() != Type::Form::regular) return example.map_sizes(symbol_for);
  return Type::regular(symbol_for(example.size()), example.content()).with_kind(Kind::awkward).on(example.device());
}

NodeId table(Recorder& recorder, const Buffer& packed, const Shape& shape) {
  const DType dtype = component_dtype(packed.dtype);
  const auto part = [&](std::int64_t offset) {
    Node node{.op = Op::constant, .type = {dtype, shape}};
    for (std::int64_t i = 0; i < packed.count(); ++i)
      node.values.push_back(
          Scalar::load(dtype, static_cast<const char*>(packed.data) + (i * item_size(packed.dtype)) + offset));
    if (std::ranges::adjacent_find(node.values, std::not_equal_to()) == node.values.end())
      node.values.resize(1, Scalar().cast(dtype));
    return recorder.add(std::move(node));
  };
  return is_complex(packed.dtype) ? recorder.add(Op::complex, {part(0), part(item_size(dtype))}) : part(0);
}

Port port_of(const TypeTracer& tracer, std::string name) {
  const Recorder& recorder = *Access::view(tracer).base->recorder;
  refuse_if_overwritten(*Access::view(tracer).base);
  const Value value = value_of(tracer);
  Port port{std::move(name), type_of(recorder, value), {}};
  collect_parts(recorder, value.columns, port.parts);
  return port;
}

}  // namespace

std::pair<Graph, std::vector<std::size_t>> graph_so_far(const TypeTracer& x) {
  const Call call("value", {x});
  Recorder& recorder = call.recorder();
  const Port output = port_of(x, "out0");
  Module module = recorder.module;
  module.outputs = {output};
  module.guards.clear();
  const std::vector<bool> live = module.reachable(module.results());
  SizeSubstitution sizes;
  for (NodeId id = 0; id < module.size(); ++id) {
    if (!live[id]) continue;
    for (const std::string& name : module[id].symbols()) {
      if (!module.maker(name)) sizes.emplace(name, 0);
    }
  }
  const auto has_no_data = [&](const Port& port) {
    return std::ranges::none_of(port.parts, [&](NodeId part) -> bool { return live[module.storage(part)]; });
  };
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < module.inputs.size(); ++i) {
    if (has_no_data(module.inputs[i])) continue;
    positions.push_back(i);
    if (module.inputs[i].type.form() == Type::Form::number && recorder.is_guardable(module.inputs[i].parts[0]))
      recorder.guarded_value(module.inputs[i].parts[0]);
  }
  for (auto& [name, size] : sizes)
    size = recorder.guarded_value(recorder.number(Size::symbol(name))).as<std::int64_t>();
  std::erase_if(module.inputs, has_no_data);
  for (Port& port : module.inputs) port.is_row_major = false;
  return {Graph(Rewriter::rewrite(module, {.keep = live, .sizes = std::move(sizes)})), std::move(positions)};
}

std::optional<std::vector<std::size_t>> data_sources(const TypeTracer& x) {
  const Recorder& recorder = *Access::view(x).base->recorder;
  if (recorder.is_finished) return std::nullopt;
  const Module& module = recorder.module;
  const std::vector<bool> live = module.reachable(port_of(x, {}).parts);
  std::set<NodeId> open;
  for (NodeId id = 0; id < module.size(); ++id) {
    if (!live[id]) continue;
    if (module[id].op == Op::carried) open.insert(id);
    for (const NodeId operand : module[id].operands) {
      if (module[id].op == Op::loop) open.erase(operand);
    }
    const auto is_unknown = [&](const std::string& name) {
      return !module.maker(name) && !recorder.example_sizes.contains(name);
    };
    if (std::ranges::any_of(module[id].symbols(), is_unknown)) return std::nullopt;
  }
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < module.inputs.size(); ++i) {
    const auto is_data = [&](NodeId part) { return live[module.storage(part)] && !recorder.example(part); };
    if (std::ranges::any_of(module.inputs[i].parts, is_data)) positions.push_back(i);
  }
  return open.empty() ? std::optional(positions) : std::nullopt;
}

const void* variable_of(const TypeTracer& x) { return Access::view(x).base.get(); }
bool is_written(const TypeTracer& x) { return Access::view(x).base->writes > 0; }

bool may_be_copy(const TypeTracer& x) {
  const auto& merge = Access::view(x).merge;
  return merge && !merge->is_surely_view;
}

Scalar example_value(const TypeTracer& number) {
  return Access::view(number).base->recorder->example(value_of(number).columns.node).value();
}

}  // namespace detail

Input Input::like(const Array& example, std::string name) {
  Input input(std::move(name), example.type());
  input.is_example_ = true;
  input.is_row_major_ = example.type().kind() != Kind::numpy || example.parts()[0].is_contiguous();
  if (example.type().form() == Type::Form::number && example.type().device().is_host() &&
      !detail::is_complex(example.type().dtype()) && !example.parts()[0].is_absent())
    input.number_ = detail::item_at(example.parts()[0], 0);
  return input;
}

Input Input::like(const LazyArray& example, std::string name) {
  return like(detail::placeholder(example.type()), std::move(name));
}

Trace::Trace(const std::vector<Input>& inputs, detail::Locator locator)
    : recorder_(std::make_shared<detail::Recorder>()) {
  detail::count(detail::Counter::traces);
  recorder_->locator = std::move(locator);
  for (const Input& input : inputs) {
    for (const std::string& name : input.type_.symbols()) recorder_->symbols.insert(name);
  }
  for (const Input& input : inputs) add_input(input);
}

TypeTracer Trace::add_input(const Input& input) {
  if (recorder_->is_finished) throw ValueError("this trace is already finished");
  for (const std::string& name : input.type_.symbols()) recorder_->symbols.insert(name);
  const std::string name = input.name_.empty() ? fmt::format("arg{}", inputs_.size()) : input.name_;
  const Type type = input.is_example_ ? detail::generalise(*recorder_, input.type_) : input.type_;
  const auto origin = recorder_->origin;
  const detail::Variable variable{recorder_, detail::declare_input(*recorder_, name, type, input.number_),
                                  input.is_row_major_};
  recorder_->origin = origin;
  recorder_->module.inputs.back().is_row_major =
      input.is_row_major_ && type.kind() == Kind::numpy && !type.shape().empty();
  return inputs_.emplace_back(detail::Access::tracer({std::make_shared<detail::Variable>(variable), {}}));
}

TypeTracer Trace::constant(const Array& values) const {
  const Type& type = values.type();
  if (type.kind() == Kind::awkward || !type.device().is_host())
    throw UnsupportedError("only dense arrays on the host can be constants; pass this one as an argument");
  const Buffer& given = values.parts()[0];
  const detail::Value value{type.kind(),
                            detail::Columns::leaf(detail::table(*recorder_, detail::packed_copy(given), type.shape()))};
  const detail::Variable variable{recorder_, value, given.is_contiguous(), recorder_->region.number};
  return detail::Access::tracer({std::make_shared<detail::Variable>(variable), {}});
}

Graph Trace::finish(std::span<const TypeTracer> outputs, detail::Nesting arguments, detail::Nesting returns) {
  if (recorder_->is_finished) throw ValueError("this trace is already finished");
  std::vector<detail::Port> ports;
  for (const TypeTracer& output : outputs) {
    if (detail::Access::view(output).base->recorder != recorder_)
      throw ValueError("a result is a tracer of another trace");
    ports.push_back(detail::port_of(output, fmt::format("out{}", ports.size())));
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    detail::Port& input = recorder_->module.inputs[i];
    input.is_row_major = input.is_row_major && recorder_->relies_on_row_major;
    detail::refuse_if_overwritten(*detail::Access::view(inputs_[i]).base);
    if (!detail::is_written(inputs_[i])) continue;
    const detail::NodeId last = recorder_->add(detail::Op::copy, {detail::value_of(inputs_[i]).columns.node});
    ports.push_back({input.name, input.type, {last}, i});
  }
  recorder_->is_finished = true;
  recorder_->locator = nullptr;
  detail::Module module = recorder_->module;
  module.outputs = std::move(ports);
  module.arguments = std::move(arguments);
  module.returns = std::move(returns);
  detail::locate_outputs(module);
  return Graph(detail::without_dead_code(module));
}

bool has_example_value(const TypeTracer& number) {
  const detail::Recorder& recorder = *detail::Access::view(number).base->recorder;
  const detail::Value value = detail::value_of(number);
  const detail::NodeId node = value.columns.node;
  return value.kind != Kind::awkward && !recorder.is_finished && recorder.is_guardable(node) && recorder.example(node);
}

Scalar guarded_value(const Operand& number, std::string_view purpose) {
  const detail::Call call(purpose, {number});
  return call.recorder().guarded_value(call.read(number).columns.innermost().node);
}

Type TypeTracer::type() const { return detail::type_of(*view_->base->recorder, detail::value_of(*this)); }

Kind TypeTracer::kind() const { return view_->base->current.kind; }

int TypeTracer::ndim() const {
  const detail::Value value = detail::value_of(*this);
  return value.length ? 1 + value.columns.depth()
                      : static_cast<int>(view_->base->recorder->shape(value.columns.node).size());
}

std::string TypeTracer::record_name() const {
  const detail::Columns& record = view_->base->current.columns.innermost();
  return record.is(detail::Columns::Form::record) ? record.name : "";
}

std::vector<std::string> TypeTracer::fields() const {
  const detail::Columns& record = view_->base->current.columns.innermost();
  std::vector<std::string> names = record.fields;
  while (names.size() < record.contents.size()) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace tracefuse
