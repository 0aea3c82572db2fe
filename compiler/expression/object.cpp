#include "object.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "../trace/value.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/ir/suggest.h"
#include "tracefuse/manipulation.h"
#include "tracefuse/structure.h"

namespace tracefuse::detail::expression {
namespace {

constexpr std::size_t most_items = 1 << 16;
constexpr int deepest_sequence = 32;

TypeTracer literal(const TypeTracer& member, const Operand& number) {
  const Call call("literal", {member});
  return call.result(call.read(number));
}

// As NumPy reads a list: its numbers take their default dtypes.
std::optional<TypeTracer> table_of(const TypeTracer& member, const std::vector<Reading>& items) {
  Node node{.op = Op::constant, .type = {items.empty() ? DType::float64 : DType::bool_, {std::ssize(items)}}};
  for (const Reading& item : items) {
    const auto* number = item.object().as<Scalar>();
    if (number == nullptr || number->dtype() == DType::uint64) return std::nullopt;
    node.type.dtype = std::max(node.type.dtype, node.values.emplace_back(*number).dtype());
  }
  if (items.empty()) node.values.emplace_back();
  for (Scalar& value : node.values) value = value.cast(node.type.dtype);
  const Call call("literal", {member});
  return call.result(Value::dense(call.recorder().add(std::move(node))));
}

template <class T, class Read>
std::vector<T> read_each(const std::vector<Reading>& items, Read read) {
  std::vector<T> all;
  all.reserve(items.size());
  for (const Reading& item : items) all.emplace_back(std::invoke(read, item));
  return all;
}

}  // namespace

void fail(ErrorKind kind, Extent extent, std::string problem) { throw Located{kind, extent, std::move(problem)}; }

std::string Object::description() const {
  if (const auto* number = as<Scalar>())
    return (is_float(number->dtype()) ? "the float " : "the number ") + number->str();
  if (const auto* size = as<Size>()) return "the size " + size->str();
  if (const auto* array = as<TypeTracer>()) return "an array of " + array->type().str();
  if (const auto* items = as<Sequence>())
    return std::array{"a tuple", "a list", "a dict"}.at(static_cast<std::size_t>(items->kind));
  if (const auto* members = as<Members>())
    return fmt::format("a group of arrays; choose one of {}{}", members->prefix,
                       fmt::join(members->names, ", " + members->prefix));
  if (as<std::string>() != nullptr) return "a string";
  if (as<DType>() != nullptr) return "a dtype";
  if (as<Callable>() != nullptr) return "a function";
  if (as<Library>() != nullptr) return "a library";
  return as<None>() != nullptr ? "None" : "a part of a subscript";
}

Object sequence(Sequence::Kind kind, std::vector<Object> items, Extent extent, std::vector<std::string> names) {
  Sequence made{kind, nullptr, std::move(names), items.size()};
  for (const Object& item : items) {
    const auto* inner = item.as<Sequence>();
    if (inner == nullptr) continue;
    made.total_items += inner->total_items;
    made.depth = std::max(made.depth, inner->depth + 1);
  }
  if (made.total_items > most_items || made.depth > deepest_sequence)
    fail(ErrorKind::value, extent,
         fmt::format("this has more than {} items or {} levels; pass it as an argument", most_items, deepest_sequence));
  made.items = std::make_shared<const std::vector<Object>>(std::move(items));
  return {std::move(made), extent};
}

Object tuple_of(const std::vector<TypeTracer>& arrays) {
  std::vector<Object> items(arrays.size());
  std::ranges::transform(arrays, items.begin(), [](const TypeTracer& each) { return Object{each}; });
  return sequence(Sequence::Kind::tuple, std::move(items), {});
}

Object size_object(const Size& size) { return size.constant() ? Object{Scalar(size.constant_term())} : Object{size}; }

void Reading::refuse(const std::string& wanted) const {
  fail(ErrorKind::type, object_.extent, fmt::format("{} must be {}, not {}", role_, wanted, object_.description()));
}

bool Reading::is_single() const {
  const auto* array = object_.as<TypeTracer>();
  return array != nullptr ? array->ndim() == 0 : object_.as<Scalar>() != nullptr || object_.as<Size>() != nullptr;
}

TypeTracer Reading::array() const {
  if (const auto* array = object_.as<TypeTracer>()) return *array;
  if (const auto* number = object_.as<Scalar>()) return literal(member_, *number);
  if (const auto* size = object_.as<Size>()) return literal(member_, *size);
  const auto* list = object_.as<Sequence>();
  if (list == nullptr || list->kind == Sequence::Kind::dict) refuse("an array or a number");
  const auto table = table_of(member_, items());
  return table ? *table : stack(dense_arrays());
}

TypeTracer Reading::dense() const {
  const TypeTracer given = array();
  return given.kind() == Kind::awkward ? to_numpy(given) : given;
}

Scalar Reading::number() const {
  if (const auto* number = object_.as<Scalar>()) return *number;
  if (!is_single()) refuse("a number");
  return guarded_value(array(), role_);
}

int Reading::integer() const {
  if (!is_single()) refuse("an integer");
  const Scalar value = number();
  if (!is_integer(value.dtype())) refuse("an integer");
  if (value.as<double>() != value.as<int>()) refuse("a small integer");
  return value.as<int>();
}

bool Reading::flag() const {
  if (!is_single()) refuse("True or False");
  return number().as<bool>();
}

Size Reading::size() const {
  if (const auto* size = object_.as<Size>()) return *size;
  if (!is_single() || !is_integer(number().dtype()) || number().as<double>() >= 0x1p63) refuse("an integer");
  return number().as<std::int64_t>();
}

std::string Reading::text() const {
  if (object_.as<std::string>() == nullptr) refuse("a string");
  return *object_.as<std::string>();
}

DType Reading::dtype() const {
  if (const auto* dtype = object_.as<DType>()) return *dtype;
  const auto* name = object_.as<std::string>();
  const auto named = name != nullptr ? parse_dtype(*name) : std::nullopt;
  if (!named) refuse("a dtype such as float32");
  return *named;
}

std::vector<Reading> Reading::items() const {
  const auto* list = object_.as<Sequence>();
  if (list == nullptr) refuse("a list");
  std::vector<Reading> all;
  for (const Object& item : *list->items) all.emplace_back(member_, item, "an item of " + role_);
  return all;
}

std::vector<Reading> Reading::one_or_many() const {
  return object_.as<Sequence>() != nullptr ? items() : std::vector{*this};
}

std::vector<std::string> Reading::keys() const {
  const auto* dict = object_.as<Sequence>();
  return dict != nullptr && dict->kind == Sequence::Kind::dict ? dict->names : std::vector<std::string>();
}

std::vector<Reading> Reading::some_items() const {
  if (items().empty()) fail(ErrorKind::value, object_.extent, role_ + " must hold at least one array");
  return items();
}

std::vector<Operand> Reading::arrays() const { return read_each<Operand>(some_items(), &Reading::array); }

std::vector<Operand> Reading::dense_arrays() const { return read_each<Operand>(some_items(), &Reading::dense); }
std::vector<int> Reading::integers() const { return read_each<int>(one_or_many(), &Reading::integer); }
Shape Reading::shape() const { return read_each<Size>(one_or_many(), &Reading::size); }

std::vector<std::string> Reading::texts() const {
  return is_none() ? std::vector<std::string>() : read_each<std::string>(one_or_many(), &Reading::text);
}

std::size_t Reading::choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, text());
  if (found == choices.end()) {
    fail(ErrorKind::value, object_.extent,
         fmt::format("{} must be one of {}{}", role_, fmt::join(choices, ", "), suggestion(text(), choices)));
  }
  return found - choices.begin();
}

}  // namespace tracefuse::detail::expression
