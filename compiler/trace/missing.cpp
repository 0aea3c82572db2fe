#include "tracefuse/missing.h"

#include <fmt/core.h>

#include "broadcasting.h"
#include "merging.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;

Columns filled(Recorder& recorder, const Columns& items, const Value& value) {
  refuse_hidden(recorder, items, Hidden::none);
  if (!items.is(Form::option)) return items;
  // An empty list has no type of its own to merge.
  if (value.length == 0 && items.content().is(Form::list)) return none_as_empty(recorder, items);
  const Expr present{&recorder, items.node};
  if (!value.length) return choose(present, items.content(), value.columns);
  const NodeId each = recorder.view(Op::broadcast, recorder.positions(1), present.shape());
  return choose(present, items.content(), take(recorder, as_one_list(recorder, value), each));
}

Columns filled_everywhere(Recorder& recorder, const Columns& items, const Value& value) {
  const auto inside = [&](const Columns& content) { return filled_everywhere(recorder, content, value); };
  return filled(recorder, map_contents(recorder, items, inside), value);
}

Columns without_none_items(Recorder& recorder, const Columns& list) {
  refuse_hidden(recorder, list.content(), Hidden::none);
  if (!list.content().is(Form::option)) return list;
  const auto [filter, kept] = filter_rows({&recorder, list.content().node});
  return Columns::list(recorder.add(Op::nest, {list.node, filter}), take(recorder, list.content().content(), kept));
}

Columns without_any_none(Recorder& recorder, const Columns& items) {
  Columns inside =
      map_contents(recorder, items, [&](const Columns& content) { return without_any_none(recorder, content); });
  refuse_hidden(recorder, inside, Hidden::none);
  return inside.is(Form::list) ? as_variable(recorder, without_none_items(recorder, inside)) : inside;
}

// Awkward leaves regular lists as they are if they are longer. Where only the data tell, they get the option.
bool is_known_longer(Recorder& recorder, const Size& size, const Size& target) {
  const NodeId is_longer = recorder.add(Op::less, {recorder.number(target), recorder.number(size)});
  return recorder.is_guardable(is_longer) && recorder.example(is_longer) &&
         recorder.guarded_value(is_longer).as<bool>();
}

Columns padded(Recorder& recorder, const Columns& list, const Size& target, bool clip) {
  const Size rows = recorder.type(list.node).rows();
  const auto size = regular_size(recorder, list.node);
  if (!clip && size && is_known_longer(recorder, *size, target)) return list;
  const NodeId axis =
      clip || size
          ? recorder.regular(rows, clip ? target : Size::max(*size, target))
          : recorder.make_lists(Op::lists,
                                {counts(recorder, list.node).apply(Op::maximum, repeated(recorder, target, rows)).id});
  const NodeId index = pick(list.node, rows_of(recorder, axis), local_positions(recorder, axis));
  return Columns::list(axis, take_or_none(recorder, list.content(), index));
}

}  // namespace
}  // namespace detail

using namespace detail;

TypeTracer mask(const Operand& x, const Operand& condition, bool valid_when) {
  const Call call("mask", {x, condition});
  Recorder& recorder = call.recorder();
  const std::vector<Value> values{call.read_awkward(x), call.read_awkward(condition)};
  if (const DType dtype = dtype_of(recorder, values[1]); dtype != DType::bool_)
    recorder.fail(ErrorKind::value, fmt::format("a mask holds booleans, not {}", to_string(dtype)));
  const auto apply = [&](const Level& level) -> std::optional<Columns> {
    if (!level.operands[1].is(Form::leaf)) return std::nullopt;
    const Expr holds{&recorder, level.operands[1].node};
    return Columns::option(recorder, (valid_when ? holds : ~holds).id, level.operands[0]);
  };
  return call.result(broadcast_lists(recorder, values, apply, false));
}

TypeTracer is_none(const Operand& x, int axis) {
  const Call call("is_none", {x});
  Recorder& recorder = call.recorder();
  return call.result(
      map_axis_items(recorder, call.read_awkward(x), axis, [&](const Columns& items, const Size& length) {
        refuse_hidden(recorder, items, Hidden::none);
        return Columns::leaf(items.is(Form::option) ? recorder.add(Op::invert, {items.node})
                                                    : recorder.fill(Scalar(false), {length}));
      }));
}

TypeTracer fill_none(const Operand& x, const Operand& value, std::optional<int> axis) {
  const Call call("fill_none", {x, value});
  Recorder& recorder = call.recorder();
  const Value array = call.read_awkward(x);
  const Value filler = to_awkward(recorder, call.read(value));
  if (!axis) return call.result({Kind::awkward, filled_everywhere(recorder, array.columns, filler), array.length});
  return call.result(map_axis_items(
      recorder, array, *axis, [&](const Columns& items, const Size&) { return filled(recorder, items, filler); }));
}

TypeTracer drop_none(const Operand& x, std::optional<int> axis) {
  const Call call("drop_none", {x});
  Recorder& recorder = call.recorder();
  Value value = call.read_awkward(x);
  if (axis && !is_outer_axis(recorder, value, *axis))
    return call.result(map_lists(recorder, value, *axis,
                                 [&](const Columns& list, auto) { return without_none_items(recorder, list); }));
  value = without_none(recorder, value);
  if (!axis) value.columns = without_any_none(recorder, value.columns);
  return call.result(std::move(value));
}

TypeTracer nan_to_none(const Operand& x) {
  const Call call("nan_to_none", {x});
  Recorder& recorder = call.recorder();
  Value value = call.read_awkward(x);
  value.columns = map_leaves(recorder, value.columns, [&](const Columns& leaf) {
    refuse_hidden(recorder, leaf, Hidden::floats);
    const Expr numbers{&recorder, leaf.node};
    return is_float(numbers.dtype()) ? Columns::option(recorder, numbers.apply(Op::equal, numbers).id, leaf) : leaf;
  });
  return call.result(std::move(value));
}

TypeTracer pad_none(const Operand& x, const Size& target, int axis, bool clip) {
  const Call call("pad_none", {x});
  Recorder& recorder = call.recorder();
  if (!target.is_nonnegative()) recorder.fail(ErrorKind::value, fmt::format("cannot pad to {} items", target.str()));
  return call.result(map_lists(recorder, call.read_awkward(x), axis,
                               [&](const Columns& list, auto) { return padded(recorder, list, target, clip); }));
}

TypeTracer firsts(const Operand& x, int axis) {
  const Call call("firsts", {x});
  Recorder& recorder = call.recorder();
  return call.result(map_lists(recorder, call.read_awkward(x), axis, [&](const Columns& list, auto) {
    const Size rows = recorder.type(list.node).rows();
    return take_or_none(recorder, list.content(),
                        pick(list.node, recorder.positions(rows), repeated(recorder, 0, rows)));
  }));
}

TypeTracer singletons(const Operand& x, int axis) {
  const Call call("singletons", {x});
  Recorder& recorder = call.recorder();
  return call.result(
      map_axis_items(recorder, call.read_awkward(x), axis, [&](const Columns& items, const Size& length) {
        return as_variable(recorder, without_none_items(recorder, Columns::list(recorder.regular(length, 1), items)));
      }));
}

}  // namespace tracefuse
