#include "merging.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broadcasting.h"
#include "promotion.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

[[noreturn]] void refuse_union(const Recorder& recorder, const Columns& a, const Columns& b) {
  const auto text = [&](const Columns& items) { return type_of(recorder, {Kind::awkward, items}).str(); };
  recorder.fail(
      ErrorKind::unsupported,
      fmt::format(
          "items of {} and of {} make a union, which is not compiled; give them the same fields, name and depth",
          text(a), text(b)));
}

Columns choose_lists(Expr condition, const Columns& a, const Columns& b) {
  Recorder& recorder = *condition.recorder;
  if (a.node == b.node)
    return Columns::list(a.node, choose(condition.at(rows_of(recorder, a.node)), a.content(), b.content()));
  return concatenate_lists(recorder,
                           std::array{emptied(recorder, a, condition.id), emptied(recorder, b, (~condition).id)});
}

Columns choose_records(Expr condition, const Columns& a, const Columns& b) {
  if (a.name != b.name || a.contents.size() != b.contents.size() || a.fields.empty() != b.fields.empty())
    refuse_union(*condition.recorder, a, b);
  Columns result = a;
  for (std::size_t position = 0; position < a.contents.size(); ++position) {
    const auto other = b.find_field(a.field(position));
    if (!other) refuse_union(*condition.recorder, a, b);
    result.contents[position] = choose(condition, a.contents[position], b.contents[*other]);
  }
  return result;
}

NodeId total_axis(Recorder& recorder, std::span<const Columns> lists) {
  std::optional<Size> size = 0;
  std::optional<Expr> total;
  for (const Columns& list : lists) {
    const auto own = regular_size(recorder, list.node);
    size = size && own ? std::optional(*size + *own) : std::nullopt;
    total = total ? *total + counts(recorder, list.node) : counts(recorder, list.node);
  }
  return size ? recorder.regular(recorder.type(lists[0].node).rows(), *size)
              : recorder.make_lists(Op::lists, {total.value().id});
}

}  // namespace

Columns choose(Expr condition, const Columns& chosen, const Columns& otherwise) {
  Recorder& recorder = *condition.recorder;
  if (chosen.is(Form::option) || otherwise.is(Form::option)) {
    const auto present = [&](const Columns& items) {
      return items.is(Form::option) ? Expr{&recorder, items.node} : condition.like(1);
    };
    return Columns::option(recorder, condition.select(present(chosen), present(otherwise)).id,
                           choose(condition, chosen.without_option(), otherwise.without_option()));
  }
  if (chosen.form != otherwise.form) refuse_union(recorder, chosen, otherwise);
  if (chosen.is(Form::list)) return choose_lists(condition, chosen, otherwise);
  if (chosen.is(Form::record)) return choose_records(condition, chosen, otherwise);
  if (chosen.name != otherwise.name) refuse_union(recorder, chosen, otherwise);
  const DType dtype = promote(recorder.dtype(chosen.node), recorder.dtype(otherwise.node));
  const auto numbers = [&](const Columns& items) { return Expr{&recorder, items.node}.to(dtype).beside(condition); };
  Columns result = chosen;
  result.node = condition.select(numbers(chosen), numbers(otherwise)).id;
  return result;
}

Columns concatenate_lists(Recorder& recorder, std::span<const Columns> lists) {
  if (lists.size() == 1) return lists[0];
  const NodeId axis = total_axis(recorder, lists);
  const NodeId rows = rows_of(recorder, axis);
  Expr within = local_positions(recorder, axis);
  std::optional<Columns> items;
  for (const Columns& list : lists) {
    const Columns own = take(recorder, list.content(), pick(list.node, rows, within));
    items = items ? choose(within < 0, *items, own) : own;
    within = within - counts(recorder, list.node).at(rows);
  }
  return Columns::list(axis, items.value());
}

Value concatenate_arrays(Recorder& recorder, std::span<const Value> arrays) {
  std::vector<Columns> lists(arrays.size());
  std::ranges::transform(arrays, lists.begin(), [&](const Value& array) {
    return as_one_list(recorder, array.length ? array : Value::awkward(as_items(recorder, array.columns, 1), 1));
  });
  return only_item(recorder, concatenate_lists(recorder, lists));
}

}  // namespace detail

using namespace detail;

TypeTracer concatenate(const std::vector<Operand>& arrays, int axis) {
  const Call call("concatenate", arrays);
  Recorder& recorder = call.recorder();
  std::vector<Value> values = call.read_all(arrays);
  for (Value& value : values) value = to_awkward(recorder, value);
  const int dimension = common_axis(recorder, values, axis);
  if (dimension == 0) {
    // Awkward passes a single number through a Python list.
    for (Value& value : values) {
      const DType dtype = value.length ? DType::bool_ : dtype_of(recorder, value);
      const DType real = is_float(dtype) ? DType::float64 : DType::int64;
      const DType widest = is_complex(dtype) ? DType::complex128 : real;
      if (dtype != DType::bool_) value.columns.node = recorder.cast(value.columns.node, widest);
    }
    return call.result(concatenate_arrays(recorder, values));
  }
  const auto join = [&](const Level& level) -> std::optional<Columns> {
    std::vector<Columns> lists;
    for (const Columns& operand : level.operands) {
      const Columns& items = operand.without_option();
      if (items.is(Form::leaf) && recorder.shape(items.node).empty())
        lists.push_back(Columns::list(recorder.regular(level.length, 1), as_items(recorder, items, level.length)));
      else if (items.is(Form::list)) lists.push_back(none_as_empty(recorder, operand));
      else if (!items.is(Form::record)) recorder.fail(ErrorKind::value, fmt::format("an array has no axis {}", axis));
    }
    if (level.depth != dimension || lists.size() < level.operands.size()) return std::nullopt;
    return concatenate_lists(recorder, lists);
  };
  return call.result(broadcast_lists(recorder, values, join, false));
}

}  // namespace tracefuse
