#include "recorder.h"

#include <fmt/core.h>

#include <algorithm>

#include "complex_parts.h"
#include "tracefuse/ir/evaluate.h"

namespace tracefuse::detail {
namespace {

constexpr std::size_t longest_symbolic_text = 500;

}  // namespace

std::optional<NodeId> Recorder::compose_float16(Node node) {
  const auto is_half = [&](NodeId id) { return dtype(id) == DType::float16; };
  if (has(node.op, property::moves | property::view) || std::ranges::none_of(node.operands, is_half))
    return std::nullopt;
  for (NodeId& operand : node.operands) {
    if (is_half(operand)) operand = cast(operand, DType::float32);
  }
  const NodeId wide = add(std::move(node));
  return dtype(wide) == DType::float32 ? cast(wide, DType::float16) : wide;
}

NodeId Recorder::add(Node node) {
  if (node.op != Op::call) {
    if (const auto composed = compose_complex(*this, node)) return *composed;
    if (const auto composed = compose_float16(node)) return *composed;
  }
  // A check may be moved out of its loop or its arm, and must not fail where that does not run.
  if (node.op == Op::check && region.is_reached) {
    const NodeId is_skipped = view(Op::broadcast, add(Op::invert, {*region.is_reached}), shape(node.operands[1]));
    node.operands[1] = add(Op::bitwise_or, {node.operands[1], is_skipped});
  }
  node.origin = origin;
  const NodeId id = interner_.add(module, std::move(node));
  if (id < examples_.size()) return id;

  const Node& added = module[id];
  examples_.push_back(evaluate(added, examples_, example_sizes));
  const bool simple = added.op == Op::constant || added.op == Op::size || has(added.op, property::elementwise);
  // A count of items is known before a call only in some layouts.
  const bool counts_items =
      std::ranges::any_of(added.symbols(), [&](const std::string& name) { return item_counts.contains(name); });
  guardable_.push_back(
      simple && !counts_items && added.type.shape.empty() &&
      std::ranges::all_of(module.dependencies(id), [&](NodeId other) -> bool { return guardable_[other]; }));
  is_fixed_.push_back(guardable_.back() && added.op != Op::size && examples_.back() &&
                      std::ranges::all_of(added.operands, [&](NodeId other) -> bool { return is_fixed_[other]; }));
  return id;
}

NodeId Recorder::input(ValueType type, bool is_guardable, std::optional<Scalar> example) {
  const NodeId id = add({.op = Op::input, .type = std::move(type)});
  guardable_[id] = is_guardable;
  examples_[id] = example;
  return id;
}

NodeId Recorder::make_lists(Op op, std::vector<NodeId> operands, std::vector<std::int64_t> integers) {
  return add({.op = op,
              .operands = std::move(operands),
              .type = {.target = new_symbol("k")},
              .integers = std::move(integers)});
}

NodeId Recorder::fill(const Scalar& value, const Shape& shape) {
  return add({.op = Op::constant, .type = {value.dtype(), shape}, .values = {value}});
}

NodeId Recorder::number(const Size& size) {
  if (const auto value = size.constant()) return fill(Scalar(*value));
  return add({.op = Op::size, .sizes = {size}});
}

NodeId Recorder::positions(const Size& length) { return add({.op = Op::positions, .type = {.shape = {length}}}); }

NodeId Recorder::regular(const Size& rows, const Size& size) {
  return add({.op = Op::regular, .type = {.shape = {rows}}, .sizes = {size}});
}

Size Recorder::size_of(NodeId number) { return type(make_lists(Op::lists, {view(Op::reshape, number, {1})})).target; }

NodeId Recorder::cast(NodeId value, DType to) {
  if (dtype(value) == to) return value;
  if (const Scalar* constant = module[value].fill(); constant != nullptr && !is_complex(to))
    return fill(constant->cast(to), shape(value));
  return add({.op = Op::cast, .operands = {value}, .type = {to}});
}

NodeId Recorder::view(Op op, NodeId value, const Shape& to) {
  if (shape(value) == to) return value;
  if (const Scalar* constant = module[value].fill(); constant != nullptr && op == Op::broadcast)
    return fill(*constant, to);
  return add({.op = op, .operands = {value}, .type = {.shape = to}});
}

Size Recorder::new_symbol(const std::string& stem) {
  while (true) {
    const int suffix = next_suffix_[stem]++;
    const std::string name = suffix == 0 ? stem : stem + std::to_string(suffix);
    if (symbols.insert(name).second) return Size::symbol(name);
  }
}

void Recorder::guard(NodeId id, const Scalar& expected, const Failure& failure) {
  if (!is_fixed_[id] && guarded_.insert(id).second) module.guards.push_back({id, expected, failure, origin});
}

Scalar Recorder::guarded_value(NodeId id) {
  if (!is_guardable(id)) {
    fail(ErrorKind::unsupported,
         "this needs a value that depends on array data, which is not there while tracing. Choose between values with "
         "`where`, or compute this value outside the compiled function and pass it in");
  }
  const std::optional<Scalar> value = example(id);
  if (!value) {
    fail(ErrorKind::type,
         "this needs the value of a size or scalar that was given only as a type. Trace with an "
         "example in its place, or write the size as a number");
  }
  guard(
      id, *value,
      {ErrorKind::guard, fmt::format("the program was traced with {} here, and this call gives another value; trace it "
                                     "again, or use jit",
                                     value->str())});
  return *value;
}

NodeId Recorder::require(NodeId holds, const Failure& failure, NodeId value) {
  if (!is_guardable(holds)) {
    return add({.op = Op::check, .operands = {value, view(Op::broadcast, holds, shape(value))}, .failure = failure});
  }
  if (example(holds) == Scalar(false)) {
    // The function may catch this and go on, in a way that is right only for these sizes and scalars.
    const std::vector<bool> decides = module.reachable({&holds, 1});
    for (NodeId id = 0; id <= holds; ++id) {
      if (decides[id] && (module[id].op == Op::size || module[id].op == Op::input)) guarded_value(id);
    }
    fail(failure.kind, failure.message);
  }
  guard(holds, Scalar(true), failure);
  return value;
}

NodeId Recorder::require_rows(NodeId holds, const Failure& failure, NodeId value, std::optional<NodeId> rows) {
  const NodeId named = rows ? *rows : positions(shape(value).at(0));
  return add({.op = Op::check, .operands = {value, holds, named}, .failure = failure});
}

void Recorder::require_equal(const Size& a, const Size& b, const Failure& failure) {
  if (a == b) return;
  const NodeId holds = add(Op::equal, {number(a), number(b)});
  if (is_guardable(holds)) require(holds, failure, holds);
}

bool Recorder::is_one(const Size& size) {
  if (size == 1) return true;
  return size.evaluate(example_sizes) == 1 && guarded_value(add(Op::equal, {number(size), number(1)})).as<bool>();
}

bool Recorder::is_intricate(const Size& size) { return size.str().size() > longest_symbolic_text; }

Size Recorder::pinned(const Size& size) {
  const NodeId value = number(size);
  return is_guardable(value) && example(value) ? guarded_value(value).as<std::int64_t>() : size;
}

std::string Recorder::describe(const Size& size) const {
  const auto value = size.evaluate(example_sizes);
  return value && !size.constant() ? fmt::format("{} = {}", size.str(), *value) : size.str();
}

void Recorder::fail(ErrorKind kind, const std::string& message) const { Node{.origin = origin}.fail(kind, message); }

}  // namespace tracefuse::detail
