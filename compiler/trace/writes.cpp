// A write through a view goes back along the view's steps, and gives their variable a new value.

#include <algorithm>
#include <map>

#include "../passes/indices.h"
#include "complex_parts.h"
#include "dense.h"
#include "indexing.h"
#include "promotion.h"
#include "sharing.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {
namespace {

// The formula is followed by recursion.
constexpr std::size_t most_unfiltered_nodes = 500;

/// Where values go in an array. A step of 0 marks the axis that `index` names positions along.
struct Window {
  std::vector<Size> starts;
  std::vector<std::int64_t> steps;
  std::optional<NodeId> index{};

  static Window whole(std::size_t rank) { return {std::vector<Size>(rank), std::vector<std::int64_t>(rank, 1)}; }
};

/// Turns a formula in the items that pass a mask into the same formula in all items, so that nothing is compacted.
class Unfilter {
 public:
  /// `outer` is the shape that the mask's rows are to have.
  Unfilter(Recorder& recorder, NodeId rows, Shape outer) : recorder_(recorder), rows_(rows), outer_(std::move(outer)) {}

  std::optional<NodeId> operator()(NodeId id) {
    if (const auto known = done_.find(id); known != done_.end()) return known->second;
    if (done_.size() > most_unfiltered_nodes) return std::nullopt;
    done_[id] = std::nullopt;
    return done_[id] = rebuild(Node(recorder_.module[id]));
  }

  [[nodiscard]] Shape widened(const Shape& filtered) const {
    Shape shape = outer_;
    shape.insert(shape.end(), filtered.begin() + 1, filtered.end());
    return shape;
  }

 private:
  std::optional<NodeId> rebuild(Node node) {
    const Shape all = widened(node.type.shape);
    if (const Scalar* value = node.fill()) return recorder_.fill(*value, all);
    if (node.op == Op::gather && node.operands[1] == rows_) return recorder_.view(Op::reshape, node.operands[0], all);
    if (node.op == Op::broadcast || node.op == Op::reshape) {
      const Shape from = recorder_.shape(node.operands[0]);
      const bool keeps_rank = from.size() == node.type.shape.size();
      if (node.op == Op::broadcast && (!keeps_rank || from[0] == 1))
        return recorder_.view(Op::broadcast, node.operands[0], all);
      const auto source = !from.empty() && from[0] == node.type.rows() ? (*this)(node.operands[0]) : std::nullopt;
      return source ? std::optional(recorder_.view(node.op, *source, all)) : std::nullopt;
    }
    if (!has(node.op, property::elementwise) || node.op == Op::check) return std::nullopt;
    for (NodeId& operand : node.operands) {
      const auto source = (*this)(operand);
      if (!source) return std::nullopt;
      operand = *source;
    }
    return recorder_.add(std::move(node));
  }

  Recorder& recorder_;
  NodeId rows_;
  Shape outer_;
  std::map<NodeId, std::optional<NodeId>> done_;
};

/// Carries a window towards the variable for as long as it stays one, so that only its own items are written.
class Writer {
 public:
  explicit Writer(const View& view)
      : recorder_(*view.base->recorder), steps_(view.steps), seen_{view.base->current.columns.node} {
    for (const Node& step : steps_) seen_.push_back(apply_step(recorder_, step, seen_.back()));
  }

  /// The variable's value once all that its first `count` steps show is `values`.
  NodeId replace(std::size_t count, NodeId values) {
    if (values == seen_[count]) return seen_[0];
    if (count == 0) return values;
    const Node& step = steps_[count - 1];
    const Expr before{&recorder_, seen_[count - 1]};
    switch (step.op) {
      case Op::slice: return write(count - 1, values, {step.sizes, step.integers});
      case Op::gather: return scatter(count - 1, values, step.operands[1]);
      case Op::transpose: return replace(count - 1, untransposed(step, values));
      case Op::real: return replace(count - 1, Complex{{&recorder_, values}, Complex::of(before).im}.joined().id);
      case Op::imag: return replace(count - 1, Complex{Complex::of(before).re, {&recorder_, values}}.joined().id);
      default: return replace(count - 1, recorder_.view(step.op, values, before.shape()));
    }
  }

 private:
  NodeId untransposed(const Node& step, NodeId values) {
    std::vector<std::int64_t> order(step.integers.size());
    for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) order[step.integers[axis]] = axis;
    return recorder_.add({.op = Op::transpose, .operands = {values}, .integers = order});
  }

  NodeId scatter(std::size_t count, NodeId values, NodeId index) {
    const Shape shape = recorder_.shape(seen_[count]);
    if (is_filtered_rows(recorder_.module, recorder_.module[index])) {
      // A mask of several axes was flattened with the array, and the choice is made in their own shape.
      const Shape earlier =
          count > 0 && steps_[count - 1].op == Op::reshape ? recorder_.shape(seen_[count - 1]) : Shape();
      const bool is_flattened =
          earlier.size() > shape.size() && std::equal(shape.rbegin(), shape.rend() - 1, earlier.rbegin());
      const std::size_t level = is_flattened ? count - 1 : count;
      const Shape all = is_flattened ? earlier : shape;
      Shape mask_shape = all;
      std::fill(mask_shape.end() - std::ssize(shape) + 1, mask_shape.end(), 1);
      if (const auto chosen = Unfilter(recorder_, index, {all.begin(), all.end() - std::ssize(shape) + 1})(values)) {
        const Expr mask{&recorder_, recorder_.module[recorder_.module[index].operands[0]].operands[0]};
        const Expr old{&recorder_, seen_[level]};
        return replace(level, mask.reshape(mask_shape).beside(old).select({&recorder_, *chosen}, old).id);
      }
    }
    Window window = Window::whole(shape.size());
    window.steps[0] = 0;
    window.index = index;
    return write(count, values, window);
  }

  NodeId write(std::size_t count, NodeId values, Window window) {
    if (count > 0) {
      const Node& step = steps_[count - 1];
      if (step.op == Op::transpose) {
        Window turned = window;
        for (std::size_t axis = 0; axis < step.integers.size(); ++axis) {
          turned.starts[step.integers[axis]] = window.starts[axis];
          turned.steps[step.integers[axis]] = window.steps[axis];
        }
        return write(count - 1, untransposed(step, values), turned);
      }
      if (step.op == Op::reshape && before_reshape(count, values, window)) return write(count - 1, values, window);
      if (step.op == Op::slice && before_slice(count, window)) return write(count - 1, values, window);
      if (step.op == Op::gather && !window.index && window.starts[0] == 0 && recorder_.shape(values)[0] == 1 &&
          step.type.rows() == 1) {
        window.steps[0] = 0;
        window.index = step.operands[1];
        return write(count - 1, values, window);
      }
    }
    Node update{.op = Op::update, .operands = {seen_[count], values}, .integers = window.steps, .sizes = window.starts};
    if (window.index) update.operands.push_back(*window.index);
    return replace(count, recorder_.add(std::move(update)));
  }

  bool before_slice(std::size_t count, Window& window) const {
    const Node& step = steps_[count - 1];
    const Shape from = recorder_.shape(seen_[count - 1]);
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      const bool moves = step.sizes[axis] != 0 || step.integers[axis] != 1 || step.type.shape[axis] != from[axis];
      if (window.steps[axis] == 0 && moves) return false;
    }
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      window.starts[axis] = step.sizes[axis] + window.starts[axis] * step.integers[axis];
      window.steps[axis] *= step.integers[axis];
    }
    return true;
  }

  // Only for a reshape that adds and removes axes of 1.
  bool before_reshape(std::size_t count, NodeId& values, Window& window) {
    const Shape to = recorder_.shape(seen_[count]);
    const Shape given = recorder_.shape(values);
    Shape shape = recorder_.shape(seen_[count - 1]);
    if (without_ones(shape) != without_ones(to) || shape.empty()) return false;
    Window earlier = Window::whole(shape.size());
    earlier.index = window.index;
    std::size_t source = 0;
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      if (to[axis] == 1 && (given[axis] != 1 || window.steps[axis] == 0)) return false;
      if (to[axis] == 1) continue;
      while (shape[source] == 1) ++source;
      earlier.starts[source] = window.starts[axis];
      earlier.steps[source] = window.steps[axis];
      shape[source++] = given[axis];
    }
    values = recorder_.view(Op::reshape, values, shape);
    window = std::move(earlier);
    return true;
  }

  Recorder& recorder_;
  const std::vector<Node>& steps_;
  /// The variable's value, and what each step makes of it.
  std::vector<NodeId> seen_;
};

NodeId fitted_values(const Call& call, const Operand& values, const Expr& target) {
  Value given = call.read(values);
  if (given.kind == Kind::python) given = settle(call.recorder(), given, target.dtype());
  TypeTracer array = to_numpy(call.result(given));
  Shape shape = array.shape();
  while (shape.size() > target.shape().size() && call.recorder().is_one(shape[0])) shape.erase(shape.begin());
  array =
      call.result(Value::dense(Expr{&call.recorder(), call.read_dense(array)}.to(target.dtype()).reshape(shape).id));
  return call.read_dense(broadcast_to(array, target.shape()));
}

}  // namespace
}  // namespace detail

using namespace detail;

void assign(const TypeTracer& target, const std::vector<Key>& keys, const Operand& values) {
  KeyList subscript(target, keys);
  subscript.operands.insert(subscript.operands.begin(), values);
  const Call call("setitem", subscript.operands);
  if (target.kind() != Kind::numpy) call.fail(ErrorKind::type, "only the items of a NumPy array can be assigned");
  const Expr picked{&call.recorder(), index_dense(call, call.read_dense(target), subscript.items)};
  const View view = Access::view(call.view(target, picked.id));
  view.rely_on_sharing();
  if (std::ranges::any_of(view.steps,
                          [](const Node& step) { return step.op == Op::broadcast || step.op == Op::restride; }))
    call.fail(ErrorKind::value, "the assignment destination is read-only");
  if (view.base->region != call.recorder().region.number) {
    call.fail(ErrorKind::unsupported,
              "the body of a loop or a branch writes an array from outside it; pass that array as part of the state");
  }
  const NodeId written = Writer(view).replace(view.steps.size(), fitted_values(call, values, picked));
  if (written == view.base->current.columns.node) return;
  view.base->current = Value::dense(written);
  ++view.base->writes;
  note_write(*view.base);
}

}  // namespace tracefuse
