#include "tracefuse/ir/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

ValueType ValueType::index(Shape shape, Size target) {
  return {DType::int64, std::move(shape), Role::index, std::move(target)};
}

ValueType ValueType::axis(Size rows, Size items) {
  return {DType::int64, {std::move(rows)}, Role::axis, std::move(items)};
}

std::string ValueType::str() const {
  std::string text;
  for (const Size& size : shape) text += dimension_text(size) + " * ";
  if (role == Role::numbers) return text.append(to_string(dtype));
  return fmt::format("{}{}{}[{}]", text, may_be_none() ? "?" : "", is_axis() ? "lists" : "index", target.str());
}

std::string Origin::describe(const std::string& message) const {
  const std::string place = file.empty() ? "" : fmt::format("{}:{}: ", file, line);
  return place + (function.empty() ? "" : function + ": ") + message;
}

Node Node::call(Callee callee, std::vector<NodeId> operands, const std::vector<ValueType>& results) {
  Node node{.op = Op::call, .operands = std::move(operands)};
  for (const ValueType& result : results) {
    callee.results.emplace_back(result.dtype, result.shape.size());
    node.sizes.insert(node.sizes.end(), result.shape.begin(), result.shape.end());
  }
  node.callee = std::make_shared<const Callee>(std::move(callee));
  return node;
}

std::vector<ValueType> Node::call_results() const {
  std::vector<ValueType> results;
  auto next = sizes.begin();
  for (const auto& [dtype, rank] : callee->results) {
    results.push_back({dtype, Shape(next, next + static_cast<std::ptrdiff_t>(rank))});
    next += static_cast<std::ptrdiff_t>(rank);
  }
  return results;
}

std::vector<std::string> Node::symbols() const {
  std::vector<std::string> names = type.target.symbols();
  for (const Size& size : type.shape) std::ranges::move(size.symbols(), std::back_inserter(names));
  for (const Size& size : sizes) std::ranges::move(size.symbols(), std::back_inserter(names));
  return names;
}

void Node::fail(ErrorKind kind, const std::string& message) const {
  raise(kind, origin ? origin->describe(message) : message);
}

void Obligation::check(const SizeValues& values) const {
  const auto a = left.evaluate(values);
  const auto b = right.evaluate(values);
  const auto n = count.evaluate(values);
  if (!a || !b || !n) return;
  const auto fail = [&](ErrorKind error, const std::string& message) { Node{.origin = origin}.fail(error, message); };
  if (*n < 0) fail(ErrorKind::value, negative_size_message(count, *n));
  switch (kind) {
    case Kind::same_size:
      if (*a != *b)
        fail(ErrorKind::value, fmt::format("the operands must be equally long, but have {} and {} items", *a, *b));
      return;
    case Kind::same_total:
      if (*a != *b) fail(ErrorKind::value, fmt::format("cannot reshape {} items into {}", *a, *b));
      return;
    case Kind::in_bounds:
      if (*n > 0 && (*a < 0 || *a >= *b)) {
        // As it was written, from the end.
        std::int64_t written = *a;
        if (*a < 0 && __builtin_sub_overflow(*a, *b, &written)) written = *a;
        fail(ErrorKind::index, fmt::format("index {} is out of bounds for an axis of size {}", written, *b));
      }
      return;
    case Kind::not_negative: return;
  }
}

std::vector<Obligation> obligations(const Module& module, const Node& node) {
  if (!has(node.op, property::view) && node.op != Op::update) return {};
  const Shape& from = module.type(node.operands[0]).shape;
  const Shape& to = node.op == Op::update ? module.type(node.operands[1]).shape : node.type.shape;
  std::vector<Obligation> result;
  if (node.op == Op::reshape && product(from) != product(to)) {
    result.push_back({Obligation::Kind::same_total, product(from), product(to), 1, node.origin});
  }
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (node.op == Op::conform && from[axis] != to[axis]) {
      result.push_back({Obligation::Kind::same_size, to[axis], from[axis], 1, node.origin});
    }
    if (node.op == Op::restride) {
      // Loops over the other axes may be empty, and a load can leave those.
      Size last;
      Size count = 1;
      for (std::size_t own = 0; own < to.size(); ++own) {
        if (node.weight(axis, own) == 0) continue;
        last = last + to[own] - 1;
        count = count * to[own];
      }
      result.push_back({Obligation::Kind::in_bounds, last, from[axis], count, node.origin});
    }
    const bool has_range = node.op == Op::slice || (node.op == Op::update && node.integers[axis] != 0);
    if (has_range && (node.sizes[axis] != 0 || node.integers[axis] != 1 || from[axis] != to[axis])) {
      const Size last = node.sizes[axis] + (to[axis] - 1) * node.integers[axis];
      result.push_back({Obligation::Kind::in_bounds, node.sizes[axis], from[axis], to[axis], node.origin});
      result.push_back({Obligation::Kind::in_bounds, last, from[axis], to[axis], node.origin});
    }
  }
  return result;
}

}  // namespace tracefuse::detail
