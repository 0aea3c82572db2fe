// Awkward's subscripts. Each key works on the lists of one dimension, and the keys after it on what it picks.

#include <fmt/core.h>

#include <algorithm>

#include "broadcasting.h"
#include "indexing.h"
#include "lists.h"
#include "records.h"

namespace tracefuse::detail {
namespace {

using Form = Columns::Form;
using Keys = std::span<const Key::Item>;

/// What is known of the items that the next key works on.
struct Place {
  Size length;
  /// False under a None, where nothing may raise.
  std::optional<NodeId> reached{};
  /// After a flat array of positions: which of them picked each item. Later such arrays go in step with it.
  std::optional<NodeId> in_step{};
};

template <class Item>
bool is(const Key::Item& item) {
  return std::holds_alternative<Item>(item);
}

class Subscript {
 public:
  explicit Subscript(const Call& call) : call_(call), recorder_(call.recorder()) {}

  Columns apply(const Columns& items, Place place, Keys keys) {
    if (keys.empty()) return items;
    const Keys rest = keys.subspan(1);
    if (is<NewAxis>(keys[0])) return Columns::list(recorder_.regular(place.length, 1), apply(items, place, rest));
    if (is<Ellipsis>(keys[0]) && (rest.empty() || depth_range(recorder_, items).second <= dimensions(rest)))
      return apply(items, place, rest);
    if (items.is(Form::opaque)) dtype_of(recorder_, {Kind::awkward, items});
    if (items.is(Form::leaf)) recorder_.fail(ErrorKind::index, "there are more indices than dimensions");
    if (items.is(Form::option)) place.reached = both(recorder_, place.reached, items.node);
    if (!items.is(Form::list))
      return map_contents(recorder_, items, [&](const Columns& content) { return apply(content, place, keys); });
    if (is<Ellipsis>(keys[0])) return inside(items, place, keys);
    if (const auto* range = std::get_if<Slice>(keys.data())) return inside(sliced(items, *range), place, rest);
    if (const auto count = place.in_step ? std::nullopt : length_of_array_ahead(items, keys)) {
      const auto [rows, within] = repeated_for_array(place, *count);
      return regular_lists(recorder_, apply(take(recorder_, items, rows), within, keys), {place.length, *count})
          .columns;
    }
    if (const auto* position = std::get_if<Size>(keys.data()))
      return apply(item_at(items, *position, place), place, rest);
    return by_array(items, place.in_step ? array_of(keys[0]) : leading_array(keys), place, rest);
  }

 private:
  [[nodiscard]] static int dimensions(Keys keys) {
    return static_cast<int>(std::ranges::count_if(keys, [](const Key::Item& key) { return !is<NewAxis>(key); }));
  }

  [[nodiscard]] Place picked(Place place, NodeId rows) const {
    place.length = recorder_.type(rows).rows();
    for (auto* each : {&place.reached, &place.in_step}) {
      if (*each) *each = recorder_.add(Op::gather, {**each, rows});
    }
    return place;
  }

  [[nodiscard]] Value array_of(const Key::Item& key) const {
    return to_awkward(recorder_, read_key(call_, std::get<TypeTracer>(key)));
  }

  /// The first key. If it is one position, it is repeated for each of a later array's.
  [[nodiscard]] Value leading_array(Keys keys) const {
    Value first = array_of(keys[0]);
    for (const Key::Item& key : keys.subspan(1)) {
      const auto later = is<TypeTracer>(key) ? array_of(key).length : std::nullopt;
      if (!later || !first.length || first.columns.depth() > 0 || !recorder_.is_one(*first.length)) continue;
      const NodeId repeats = stretch(recorder_, recorder_.positions(*first.length), {*later});
      first = Value::awkward(take(recorder_, first.columns, repeats), *later);
    }
    return first;
  }

  [[nodiscard]] bool is_ragged(const Value& key) const { return key.columns.depth() > 0 && !to_dense(recorder_, key); }

  /// Integers are broadcast with an array that follows them. It shows only if options or records lie between, which
  /// end up inside the array's axis.
  [[nodiscard]] std::optional<Size> length_of_array_ahead(const Columns& list, Keys keys) const {
    const Columns* items = &list;
    for (; !keys.empty() && (is<Size>(keys[0]) || is<TypeTracer>(keys[0])); keys = keys.subspan(1)) {
      if (const auto array = is<Size>(keys[0]) ? Value{} : leading_array(keys); array.length)
        return items->is(Form::list) || is_ragged(array) ? std::nullopt : array.length;
      if (items->is(Form::list)) items = &items->content();
    }
    return std::nullopt;
  }

  /// Each item `count` times, once for each position in an array.
  [[nodiscard]] std::pair<NodeId, Place> repeated_for_array(const Place& place, const Size& count) const {
    const Expr table{&recorder_, recorder_.view(Op::broadcast, recorder_.positions(count), {place.length, count})};
    const NodeId rows = rows_of(recorder_, recorder_.regular(place.length, count));
    Place within = picked(place, rows);
    within.in_step = place.length == 1 ? recorder_.positions(count) : table.reshape({within.length}).id;
    return {rows, within};
  }

  Columns inside(const Columns& list, const Place& place, Keys keys) {
    return Columns::list(list.node, apply(list.content(), picked(place, rows_of(recorder_, list.node)), keys));
  }

  Columns regular_range(const Columns& list, const Range& range) {
    const ValueType axis = recorder_.type(list.node);
    const Expr all{&recorder_, recorder_.positions(axis.target)};
    const NodeId table = all.reshape({axis.rows(), regular_size(recorder_, list.node).value()}).id;
    const NodeId part = slice(recorder_, table, std::array{Range{0, axis.rows()}, range});
    if (part == table) return list;
    const NodeId items = recorder_.view(Op::reshape, part, {axis.rows() * range.count});
    return Columns::list(recorder_.regular(axis.rows(), range.count), take(recorder_, list.content(), items));
  }

  Columns sliced(const Columns& list, const Slice& range) {
    if (const auto size = regular_size(recorder_, list.node))
      return regular_range(list, resolve_slice(recorder_, range, *size));
    if (range.step == 0) recorder_.fail(ErrorKind::value, "a slice's step cannot be zero");
    if (range.step == 1 && range.start.value_or(0) == 0 && !range.stop) return list;
    const Expr lengths = counts(recorder_, list.node);
    const Size rows = lengths.shape()[0];
    const bool forward = range.step > 0;
    const Expr lowest = lengths.like(forward ? 0 : -1);
    const Expr highest = lengths + lowest;
    const auto bound = [&](const std::optional<Size>& given, Expr otherwise) {
      if (!given) return otherwise;
      const Expr at = repeated(recorder_, *given, rows);
      // Forward, the op that cuts the lists clamps too.
      if (range.step == 1 && given->is_nonnegative()) return at;
      return (at < 0).select((at + lengths).apply(Op::maximum, lowest), at.apply(Op::minimum, highest));
    };
    const Expr start = bound(range.start, forward ? lowest : highest);
    const Expr stop = bound(range.stop, forward ? highest : lowest);
    if (range.step == 1) return slice_lists(list, recorder_.positions(rows), start, stop - start);
    const Expr stride = repeated(recorder_, std::abs(range.step), rows);
    const NodeId axis =
        recorder_.make_lists(Op::lists, {(((forward ? stop - start : start - stop) + stride - 1) / stride).id});
    const NodeId row = rows_of(recorder_, axis);
    const Expr steps = local_positions(recorder_, axis);
    return Columns::list(axis, take(recorder_, list.content(),
                                    pick(list.node, row, start.at(row) + steps * steps.like(Scalar(range.step)))));
  }

  Columns item_at(const Columns& list, const Size& position, const Place& place) {
    if (const auto size = regular_size(recorder_, list.node))
      return regular_range(list, resolve_position(recorder_, position, *size)).content();
    return items_at(list, recorder_.positions(place.length),
                    Columns::leaf(repeated(recorder_, position, place.length).id), place);
  }

  /// One item for each of `positions`, which may be None.
  Columns items_at(const Columns& list, NodeId rows, const Columns& positions, Place place) {
    if (positions.is(Form::option)) place.reached = both(recorder_, place.reached, positions.node);
    // The outer axis is one list, whose row would tell nothing.
    const auto named = recorder_.type(list.node).rows() == 1 ? std::nullopt : std::optional(rows);
    const Expr within = checked_positions({&recorder_, positions.without_option().node},
                                          counts(recorder_, list.node).at(rows), place.reached, named);
    const Columns items = take(recorder_, list.content(), pick(list.node, rows, within));
    return positions.is(Form::option) ? Columns::option(recorder_, positions.node, items) : items;
  }

  // The filter, and the items that pass it. Where the mask is None, so is the result.
  std::pair<NodeId, Columns> filtered(const Columns& items, const Columns& mask) {
    Expr keep{&recorder_, mask.without_option().node};
    if (mask.is(Form::option)) keep = keep | ~Expr{&recorder_, mask.node};
    const auto [filter, kept] = filter_rows(keep);
    return {filter,
            take(recorder_, mask.is(Form::option) ? Columns::option(recorder_, mask.node, items) : items, kept)};
  }

  Columns by_array(const Columns& list, const Value& key, const Place& place, Keys rest) {
    if (!key.length)
      return apply(
          items_at(list, recorder_.positions(place.length), as_items(recorder_, key.columns, place.length), place),
          place, rest);
    const bool is_mask = dtype_of(recorder_, key) == DType::bool_;
    if (!is_mask && !is_ragged(key)) return by_flat_positions(list, key, place, rest);
    if (place.in_step || std::ranges::any_of(rest, is<TypeTracer>))
      recorder_.fail(ErrorKind::unsupported,
                     "a mask or a ragged index beside another array in one subscript is not compiled");
    const auto size = regular_size(recorder_, list.node);
    if (size) {
      recorder_.require_equal(
          *size, *key.length,
          {ErrorKind::index, fmt::format("the index {} is not as long as the array, whose length is {}",
                                         type_of(recorder_, key).str(), size->str())});
    }
    if (place.length == 1 && size) {
      const Level level{{list.content(), with_length(recorder_, key.columns, *key.length, *size)},
                        *size,
                        1,
                        picked(place, rows_of(recorder_, list.node)).reached};
      return is_ragged(key) ? Columns::list(list.node, by_lists(level, rest)) : by_flat_mask(level, rest);
    }
    if (is_ragged(key)) {
      const NodeId each = recorder_.view(Op::broadcast, recorder_.positions(1), {place.length});
      return by_lists({{list, take(recorder_, as_one_list(recorder_, key), each)}, place.length, 1, place.reached},
                      rest);
    }
    if (key.columns.depth() > 0)
      recorder_.fail(ErrorKind::unsupported, "a mask of several dimensions is compiled only as the first index");
    const auto [filter, kept] = filtered(Columns::leaf(arange(recorder_, *key.length).id), key.columns);
    return by_flat_positions(list, Value::awkward(kept, recorder_.type(filter).target), place, rest, key.length);
  }

  // A regular mask flattens the dimensions that it covers.
  Columns by_flat_mask(Level level, Keys rest) {
    while (level.operands[1].is(Form::list)) {
      if (level.operands[0].depth() == 0)
        recorder_.fail(ErrorKind::index, "the mask has more dimensions than the array");
      if (!level.operands[0].is(Form::list))
        recorder_.fail(ErrorKind::unsupported,
                       "a regular mask of several dimensions is not compiled for lists that may be None");
      level = enter_lists(recorder_, level, false).second;
    }
    const auto [filter, kept] = filtered(level.operands[0], level.operands[1]);
    const Place place = picked({level.length, level.reached}, rows_of(recorder_, filter));
    return Columns::list(recorder_.regular(1, place.length), apply(kept, place, rest));
  }

  /// Every list gives the items at the same positions. If those come from a mask, every list must have its length.
  Columns by_flat_positions(const Columns& list, const Value& key, Place place, Keys rest,
                            const std::optional<Size>& mask_length = {}) {
    const Value flat = flattened(recorder_, key);
    const Size count = flat.length.value();
    if (place.in_step) {
      if (key.columns.depth() > 0)
        recorder_.fail(ErrorKind::unsupported, "several arrays in one subscript are compiled only if they are flat");
      const Size wanted = recorder_.type(*place.in_step).target;
      const Columns own = take(recorder_, flat.columns, stretch(recorder_, recorder_.positions(count), {wanted}));
      return apply(items_at(list, recorder_.positions(place.length), take(recorder_, own, *place.in_step), place),
                   place, rest);
    }
    auto [rows, within] = repeated_for_array(place, count);
    Columns positions = take(recorder_, flat.columns, within.in_step.value());
    if (mask_length) {
      Expr fits = counts(recorder_, list.node).at(rows) == repeated(recorder_, *mask_length, within.length);
      if (within.reached) fits = fits | ~Expr{&recorder_, *within.reached};
      positions = map_leaves(recorder_, positions, [&](const Columns& leaf) {
        return Columns::leaf(
            recorder_.require(fits.id, {ErrorKind::index, "the mask is not as long as a list"}, leaf.node));
      });
    }
    Shape shape = type_of(recorder_, key).shape();
    shape.insert(shape.begin(), place.length);
    if (positions.is(Form::option)) within.reached = both(recorder_, within.reached, positions.node);
    Columns result = apply(items_at(list, rows, positions.without_option(), within), within, rest);
    if (positions.is(Form::option)) result = Columns::option(recorder_, positions.node, result);
    return regular_lists(recorder_, result, shape).columns;
  }

  /// A ragged key has the array's outer lists, and in each innermost one a mask or positions.
  Columns by_lists(const Level& top, Keys rest) {
    return descend(recorder_, top, [&](const Level& level) -> std::optional<Columns> {
      const Columns& array = level.operands[0];
      const Columns& key = level.operands[1];
      if (array.is(Form::option) || key.is(Form::option)) return std::nullopt;
      if (array.is(Form::record)) {
        return map_contents(recorder_, array, [&](const Columns& field) {
          return by_lists({{field, key}, level.length, level.depth, level.reached}, rest);
        });
      }
      if (array.is(Form::opaque)) dtype_of(recorder_, {Kind::awkward, array});
      if (array.is(Form::leaf)) recorder_.fail(ErrorKind::index, "the index has more dimensions than the array");
      const Place place{level.length, level.reached};
      if (key.depth() == 1 && recorder_.dtype(key.innermost().node) != DType::bool_) {
        const NodeId rows = rows_of(recorder_, key.node);
        return as_variable(
            recorder_,
            inside(Columns::list(key.node, items_at(array, rows, key.content(), picked(place, rows))), place, rest));
      }
      const auto [axis, within] = enter_lists(recorder_, level, false);
      if (key.depth() > 1) return as_variable(recorder_, Columns::list(axis, by_lists(within, rest)));
      const auto [filter, kept] = filtered(within.operands[0], within.operands[1]);
      return inside(Columns::list(recorder_.add(Op::nest, {axis, filter}), kept), place, rest);
    });
  }

  const Call& call_;
  Recorder& recorder_;
};

}  // namespace

Value index_awkward(const Call& call, const Value& array, Keys items) {
  Recorder& recorder = call.recorder();
  Value picked = array;
  std::vector<Key::Item> rest;
  for (const Key::Item& item : items) {
    if (const auto* name = std::get_if<std::string>(&item))
      picked.columns = pick_field(recorder, picked.columns, *name);
    else if (const auto* fields = std::get_if<Fields>(&item))
      picked.columns = pick_fields(recorder, picked.columns, fields->names);
    else rest.push_back(item);
  }
  if (rest.empty()) return picked;
  if (std::ranges::count_if(rest, is<Ellipsis>) > 1)
    recorder.fail(ErrorKind::index, "an index can have only one ellipsis");
  if (std::ranges::none_of(rest, is<TypeTracer>)) {
    if (const auto dense = to_dense(recorder, picked))
      return to_awkward(recorder, Value::dense(index_dense(call, *dense, rest)));
  } else if (advanced_keys_are_apart(rest)) {
    recorder.fail(ErrorKind::value,
                  "as in Awkward, an array and other arrays or integers cannot have a slice between them");
  }
  return only_item(recorder, Subscript(call).apply(as_one_list(recorder, picked), {1}, rest));
}

}  // namespace tracefuse::detail
