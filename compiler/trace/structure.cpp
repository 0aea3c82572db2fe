// Awkward's functions on lists and records.

#include "tracefuse/structure.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "broadcasting.h"
#include "lists.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

void check_fields(const Recorder& recorder, const std::vector<std::string>& fields, std::size_t count) {
  if (!fields.empty() && (fields.size() != count || std::set(fields.begin(), fields.end()).size() != count)) {
    recorder.fail(ErrorKind::value, fmt::format("needs {} different field names", count));
  }
}

// `lists` without their boundaries: the axis of the items that were in them, and those items.
Columns lists_to_flatten(Recorder& recorder, const Columns& lists) {
  if (!lists.without_option().is(Form::list)) recorder.fail(ErrorKind::value, "cannot flatten records; pick a field");
  return none_as_empty(recorder, lists);
}

Size count_combinations(const Size& items, int n, bool replacement) {
  Size count = 1;
  for (int i = 0; i < n; ++i)
    count = Size::floor_divide(count * (replacement ? items + i : Size::max(items - i, 0)), i + 1);
  return count;
}

Columns combine(Recorder& recorder, const Columns& list, int n, const CombinationsOptions& options) {
  const NodeId made = recorder.make_lists(Op::combinations, {list.node}, {n, options.replacement ? 1 : 0});
  NodeId axis = made;
  if (const auto size = regular_size(recorder, list.node)) {
    axis = recorder.regular(recorder.type(made).rows(), count_combinations(*size, n, options.replacement));
  }
  Columns record{.form = Form::record, .fields = options.fields, .name = options.with_name};
  for (int member = 0; member < n; ++member) {
    const NodeId index = recorder.add({.op = Op::members, .operands = {made, list.node}, .integers = {member}});
    record.contents.push_back(
        take(recorder, list.content(), recorder.view(Op::conform, index, {recorder.type(axis).target})));
  }
  return Columns::list(axis, std::move(record));
}

}  // namespace
}  // namespace detail

using namespace detail;

TypeTracer as_awkward(const Operand& x) {
  const Call call("as_awkward", {x});
  return call.result(to_awkward(call.recorder(), call.read(x)));
}

TypeTracer num(const Operand& x, int axis) {
  const Call call("num", {x});
  Recorder& recorder = call.recorder();
  Value value = call.read_awkward(x);
  axis = resolve_list_axis(recorder, value, axis);
  if (axis == 0) return call.result(Value::dense(recorder.number(value.length.value())));
  value.columns = map_lists(recorder, value.columns, axis,
                            [&](const Columns& list) { return Columns::leaf(recorder.add(Op::counts, {list.node})); });
  return call.result(std::move(value));
}

TypeTracer flatten(const Operand& x, std::optional<int> axis) {
  const Call call("flatten", {x});
  Recorder& recorder = call.recorder();
  Value value = call.read_awkward(x);
  if (!axis) {
    if (!value.columns.innermost().is(Form::leaf)) {
      recorder.fail(ErrorKind::unsupported, "with axis=None is compiled for numbers only; pick a field");
    }
    return call.result(flattened(recorder, value, false));
  }
  const int dimension = resolve_list_axis(recorder, value, *axis);
  if (dimension == 0) return call.result(without_none(recorder, value));
  if (dimension == 1) {
    const Columns lists = lists_to_flatten(recorder, value.columns);
    return call.result(Value::awkward(lists.content(), recorder.type(lists.node).target));
  }
  value.columns = map_lists(recorder, value.columns, dimension - 1, [&](const Columns& outer) {
    const Columns inner = lists_to_flatten(recorder, outer.content());
    return Columns::list(recorder.add(Op::nest, {outer.node, inner.node}), inner.content());
  });
  return call.result(std::move(value));
}

TypeTracer zip(const std::vector<Operand>& arrays, const ZipOptions& options) {
  const Call call("zip", arrays);
  Recorder& recorder = call.recorder();
  check_fields(recorder, options.fields, arrays.size());
  if (options.depth_limit.value_or(1) < 1) recorder.fail(ErrorKind::value, "depth_limit must be at least 1");
  std::vector<Value> values(arrays.size());
  std::ranges::transform(arrays, values.begin(),
                         [&](const Operand& array) { return to_awkward(recorder, call.read(array)); });
  if (std::ranges::none_of(values, [](const Value& value) { return value.length.has_value(); })) {
    recorder.fail(ErrorKind::unsupported, "a single record is not compiled; return a dict of its numbers");
  }
  const auto make_records = [&](const Level& level) -> std::optional<Columns> {
    const bool is_innermost =
        std::ranges::all_of(level.operands, [](const Columns& each) { return each.depth() == 0; });
    if (!is_innermost && level.depth != options.depth_limit) return std::nullopt;
    Columns record{Form::record, 0, level.operands, options.fields, options.with_name};
    for (Columns& field : record.contents) {
      if (field.is(Form::leaf)) field.node = recorder.view(Op::broadcast, field.node, {level.length});
    }
    return record;
  };
  return call.result(broadcast_lists(recorder, values, make_records, false));
}

std::vector<TypeTracer> unzip(const Operand& x) {
  const Call call("unzip", {x});
  const TypeTracer array = call.result(call.read_awkward(x));
  std::vector<TypeTracer> fields;
  for (const std::string& name : array.fields()) fields.push_back(array[name]);
  return fields.empty() ? std::vector{array} : fields;
}

TypeTracer combinations(const Operand& x, int n, const CombinationsOptions& options) {
  const Call call("combinations", {x});
  Recorder& recorder = call.recorder();
  if (n < 1 || n > most_combined_items)
    recorder.fail(ErrorKind::value, fmt::format("n must be from 1 to {}, not {}", most_combined_items, n));
  check_fields(recorder, options.fields, n);
  Value value = call.read_awkward(x);
  const int axis = resolve_list_axis(recorder, value, options.axis);
  if (axis == 0) {
    const Columns all =
        combine(recorder, Columns::list(recorder.regular(1, value.length.value()), value.columns), n, options);
    return call.result(Value::awkward(all.content(), recorder.type(all.node).target));
  }
  value.columns = map_lists(recorder, value.columns, axis,
                            [&](const Columns& list) { return combine(recorder, list, n, options); });
  return call.result(std::move(value));
}

}  // namespace tracefuse
