#include "broadcasting.h"

#include <fmt/format.h>

#include <algorithm>

#include "lists.h"
#include "opaque.h"

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;

// Either may turn out to be 1. The operands' items then raise if they are read, but the length alone must be right.
Size join_by_data(Recorder& recorder, const Size& a, const Size& b) {
  const auto sources_of = [&](const Size& size) {
    std::set<std::string> sources = recorder.broadcast_sources[size.str()];
    sources.insert(size.str());
    return sources;
  };
  std::set<std::string> sources = sources_of(a);
  std::set<std::string> others = sources_of(b);
  if (std::ranges::includes(sources, others)) return a;
  if (std::ranges::includes(others, sources)) return b;
  const Expr first{&recorder, recorder.number(a)};
  Size joined = recorder.size_of((first == 1).select({&recorder, recorder.number(b)}, first).id);
  sources.merge(others);
  recorder.broadcast_sources[joined.str()] = std::move(sources);
  return joined;
}

// The size that `a` and `b` broadcast to. `subject` is only written out where it is needed.
Size join(Recorder& recorder, const Size& a, const Size& b, const std::function<std::string()>& subject) {
  if (a == 1) return b;
  if (a == b || recorder.is_one(b)) return a;
  if (recorder.is_one(a)) return b;
  const bool differ_now = a.evaluate(recorder.example_sizes) != b.evaluate(recorder.example_sizes);
  recorder.require_equal(a, b,
                         {ErrorKind::value, fmt::format("cannot broadcast {} is {} and {}", subject(),
                                                        differ_now ? recorder.describe(a) : a.str(),
                                                        differ_now ? recorder.describe(b) : b.str())});
  const bool knows_a = recorder.is_guardable(recorder.number(a));
  const bool knows_b = recorder.is_guardable(recorder.number(b));
  if (knows_a && knows_b) return b.constant() ? b : a;
  if (!knows_a && !knows_b) return join_by_data(recorder, a, b);
  const Size& known = knows_a ? a : b;
  // An argument's own size of 1 has another trace already.
  if (known.as_symbol() == nullptr && known.evaluate(recorder.example_sizes))
    recorder.guarded_value((Expr{&recorder, recorder.number(known)} == 1).id);
  return known;
}

bool is_all_regular(const Recorder& recorder, const Columns& columns) {
  if (columns.is(Form::list) && !regular_size(recorder, columns.node)) return false;
  return (!columns.is(Form::list) && !columns.is(Form::option)) || is_all_regular(recorder, columns.content());
}

void align_right(Recorder& recorder, std::vector<Value>& operands) {
  int depth = 0;
  for (const Value& operand : operands) depth = std::max(depth, operand.columns.depth());
  for (Value& operand : operands) {
    while (operand.length && operand.columns.depth() < depth) {
      operand = Value::awkward(Columns::list(recorder.regular(1, *operand.length), operand.columns), 1);
    }
  }
}

Level aligned_right(Recorder& recorder, Level level) {
  const auto is_regular = [&](const Columns& operand) { return is_all_regular(recorder, operand); };
  const bool has_list = std::ranges::count(level.operands, Form::list, &Columns::form) > 0;
  if (!level.aligns_right || !has_list || !std::ranges::all_of(level.operands, is_regular)) return level;
  const int depth = std::ranges::max(level.operands, {}, &Columns::depth).depth();
  for (Columns& operand : level.operands) {
    const bool is_single = operand.is(Form::leaf) && recorder.shape(operand.node).empty();
    while (!is_single && operand.depth() < depth) operand = Columns::list(recorder.regular(level.length, 1), operand);
  }
  return level;
}

Columns enter_options(Recorder& recorder, Level level, const LevelAction& action) {
  std::optional<NodeId> present;
  for (Columns& operand : level.operands) {
    if (!operand.is(Form::option)) continue;
    present = both(recorder, present, operand.node);
    operand = Columns(operand.content());
  }
  level.reached = both(recorder, level.reached, present.value());
  return Columns::option(recorder, *present, descend(recorder, level, action));
}

Columns enter_records(Recorder& recorder, const Level& level, const LevelAction& action) {
  const auto first = std::ranges::find(level.operands, Form::record, &Columns::form);
  if (first == level.operands.end()) {
    const auto opaque = std::ranges::find(level.operands, Form::opaque, &Columns::form);
    if (opaque != level.operands.end()) dtype_of(recorder, {Kind::awkward, *opaque});
    recorder.fail(ErrorKind::axis, "the axis is deeper than the arrays");
  }
  Columns result = *first;
  for (std::size_t position = 0; position < result.contents.size(); ++position) {
    Level inside = level;
    for (Columns& operand : inside.operands) {
      if (!operand.is(Form::record)) continue;
      const auto own = operand.find_field(result.field(position));
      if (!own || operand.contents.size() != result.contents.size())
        recorder.fail(ErrorKind::value, "cannot broadcast records whose fields differ");
      if (operand.name != result.name) result.name.clear();
      operand = Columns(operand.contents[*own]);
    }
    result.contents[position] = descend(recorder, inside, action);
  }
  return result;
}

// The argument that an axis was made from.
std::string source_of(const Recorder& recorder, NodeId axis) {
  while (!recorder.list_names.contains(axis)) {
    const std::vector<NodeId>& operands = recorder.module[axis].operands;
    if (operands.empty()) return "another array";
    axis = operands[0];
  }
  return recorder.list_names.at(axis);
}

Failure lengths_differ(const Recorder& recorder, NodeId a, NodeId b) {
  const std::string first = source_of(recorder, a);
  const std::string second = source_of(recorder, b);
  return {ErrorKind::value,
          fmt::format("lists of {} differ in length", first == second ? first : first + " and " + second)};
}

NodeId match_lists(Recorder& recorder, NodeId a, NodeId b) {
  return recorder.add({.op = Op::match_lists, .operands = {a, b}, .failure = lengths_differ(recorder, a, b)});
}

bool may_turn_out_one(Recorder& recorder, NodeId axis) {
  const auto size = regular_size(recorder, axis);
  return size && !recorder.is_guardable(recorder.number(*size));
}

// The items of regular lists whose size only the data tell, for each item of `axis`.
Columns stretched_or_matched(Recorder& recorder, NodeId axis, const Columns& regular, std::optional<NodeId> reached) {
  const Expr size = counts(recorder, regular.node);
  Expr fits = (size == 1) | (size == counts(recorder, axis));
  if (reached) fits = fits | ~Expr{&recorder, *reached};
  const Expr checked{&recorder, recorder.require_rows(fits.id, lengths_differ(recorder, axis, regular.node), size.id)};
  // A list with no items is checked too, since this axis is made for all rows.
  const NodeId each_row = recorder.make_lists(Op::lists, {checked.id});
  const NodeId rows = rows_of(recorder, axis);
  const Expr position = local_positions(recorder, axis).apply(Op::minimum, counts(recorder, each_row).at(rows) - 1);
  return take(recorder, regular.content(), pick(regular.node, rows, position));
}

}  // namespace

Shape stretched_sizes(Recorder& recorder, Shape own, const Shape& shape) {
  auto goal = shape.end() - std::ssize(own);
  for (Size& size : own) {
    size = size != *goal && recorder.is_one(size) ? 1 : *goal;
    ++goal;
  }
  return own;
}

NodeId stretch(Recorder& recorder, NodeId node, const Shape& shape) {
  const Shape own = stretched_sizes(recorder, recorder.shape(node), shape);
  return recorder.view(Op::broadcast, recorder.view(Op::conform, node, own), shape);
}

std::vector<NodeId> broadcast_dense(Recorder& recorder, const std::vector<NodeId>& nodes) {
  Shape shape;
  for (const NodeId node : nodes) {
    const Shape own = recorder.shape(node);
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    for (std::size_t axis = shape.size() - own.size(), i = 0; axis < shape.size(); ++axis, ++i) {
      shape[axis] = join(recorder, shape[axis], own[i], [&] {
        std::vector<std::string> types;
        for (const NodeId each : nodes) {
          if (!recorder.shape(each).empty()) types.push_back(recorder.type(each).str());
        }
        return fmt::format("{}: axis {}", fmt::join(types, " with "), axis);
      });
    }
  }
  std::vector<NodeId> result(nodes.size());
  std::ranges::transform(nodes, result.begin(), [&](NodeId node) { return stretch(recorder, node, shape); });
  return result;
}

std::pair<NodeId, Level> enter_lists(Recorder& recorder, const Level& level, bool stretch_ones) {
  std::vector<Columns> operands = level.operands;
  std::optional<NodeId> var_axis;
  std::optional<Size> size;
  for (const Columns& operand : operands) {
    if (operand.is(Form::list) && !var_axis && !regular_size(recorder, operand.node)) var_axis = operand.node;
  }
  for (const Columns& operand : operands) {
    const auto own = operand.is(Form::list) && !var_axis ? regular_size(recorder, operand.node) : std::nullopt;
    if (own)
      size =
          size ? join(recorder, *size, *own, [&] { return fmt::format("regular lists: axis {}", level.depth); }) : *own;
  }
  NodeId axis = var_axis ? *var_axis : recorder.regular(level.length, size.value());

  // A regular list of one item is that item, repeated.
  std::vector<bool> is_list;
  bool must_match = false;
  for (Columns& operand : operands) {
    const auto own = operand.is(Form::list) ? regular_size(recorder, operand.node) : std::nullopt;
    const bool repeats = stretch_ones && own && operand.node != axis && recorder.is_one(*own);
    is_list.push_back(operand.is(Form::list) && !repeats);
    if (repeats) operand = with_length(recorder, operand.content(), recorder.type(operand.node).target, level.length);
    must_match = must_match || (var_axis && is_list.back() && operand.node != axis);
  }
  if (must_match && level.reached) {
    const NodeId leading = axis;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!is_list[i]) continue;
      const bool leads = operands[i].node == leading;
      operands[i] = emptied(recorder, operands[i], *level.reached);
      if (leads) axis = operands[i].node;
    }
  }

  Level inside{{}, recorder.type(axis).target, level.depth + 1, {}, level.aligns_right};
  const NodeId parents = recorder.add(Op::parents, {axis});
  if (level.reached) inside.reached = recorder.add(Op::gather, {*level.reached, parents});
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Columns& operand = operands[i];
    if (!is_list[i]) {
      refuse_hidden(recorder, operand, Hidden::none);
      inside.operands.push_back(take(recorder, operand, parents));
    } else if (operand.node == axis || !var_axis) {
      inside.operands.push_back(
          with_length(recorder, operand.content(), recorder.type(operand.node).target, inside.length));
    } else if (stretch_ones && may_turn_out_one(recorder, level.operands[i].node)) {
      inside.operands.push_back(stretched_or_matched(recorder, axis, level.operands[i], level.reached));
    } else {
      inside.operands.push_back(take(recorder, operand.content(), match_lists(recorder, axis, operand.node)));
    }
  }
  return {axis, std::move(inside)};
}

Columns descend(Recorder& recorder, const Level& top, const LevelAction& action) {
  const Level level = aligned_right(recorder, top);
  if (auto result = action(level)) return *std::move(result);
  const auto any_is = [&](Form form) { return std::ranges::count(level.operands, form, &Columns::form) > 0; };
  if (any_is(Form::option)) return enter_options(recorder, level, action);
  if (!any_is(Form::list)) return enter_records(recorder, level, action);
  const auto [axis, inside] = enter_lists(recorder, level);
  return Columns::list(axis, descend(recorder, inside, action));
}

Value broadcast_lists(Recorder& recorder, const std::vector<Value>& operands, const LevelAction& action,
                      bool like_numpy) {
  std::vector<Value> arrays(operands.size());
  std::ranges::transform(operands, arrays.begin(), [&](const Value& operand) { return to_awkward(recorder, operand); });
  if (like_numpy &&
      std::ranges::all_of(arrays, [&](const Value& array) { return is_all_regular(recorder, array.columns); })) {
    align_right(recorder, arrays);
  }

  Level level{.operands = {}, .length = 1, .aligns_right = like_numpy};
  for (const Value& array : arrays) {
    if (array.length)
      level.length = join(recorder, level.length, *array.length, [] { return "arrays of different lengths: axis 0"; });
  }
  for (const Value& array : arrays) {
    const bool fits = !array.length || *array.length == level.length;
    level.operands.push_back(
        fits ? array.columns
             : take(recorder, array.columns, stretch(recorder, recorder.positions(*array.length), {level.length})));
  }
  return Value::awkward(descend(recorder, level, action), level.length);
}

}  // namespace tracefuse::detail
