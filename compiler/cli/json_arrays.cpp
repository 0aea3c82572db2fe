// Fills an array of a known type from JSON.

#include <fmt/core.h>

#include <algorithm>

#include "json_document.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/builder.h"

namespace tracefuse::cli {
namespace {

using Form = Type::Form;
using JsonKind = JsonValues::Kind;

template <class Change>
Type with_contents(const Type& type, Change change) {
  std::vector<Type> contents(type.contents().size());
  for (std::size_t i = 0; i < contents.size(); ++i) contents[i] = change(type.contents()[i], i);
  switch (type.form()) {
    case Form::regular: return Type::regular(type.size(), contents[0]);
    case Form::var: return Type::var(contents[0]);
    case Form::option: return Type::option(contents[0]);
    case Form::record: return Type::record(type.fields(), contents, type.name());
    default: return type;
  }
}

Type with_handles(const Type& type) {
  if (type.form() == Form::opaque) return DType::int64;
  return with_contents(type, [](const Type& content, std::size_t) { return with_handles(content); });
}

/// For each field, the value that an object or a list has for it.
std::vector<std::optional<std::size_t>> fields_of(const JsonValues& json, std::size_t value, const Type& record) {
  std::vector<std::optional<std::size_t>> found(record.contents().size());
  const std::vector<std::string>& names = record.fields();
  std::size_t position = 0;
  for (const std::size_t child : json.children(value)) {
    const bool is_object = json.kind(value) == JsonKind::object;
    if (is_object && (position >= names.size() || names[position] != json.text(child)))
      position = std::ranges::find(names, json.text(child)) - names.begin();
    if (position < (is_object ? names.size() : found.size())) found[position] = is_object ? child + 1 : child;
    ++position;
  }
  return found;
}

// A dimension that is a symbol takes the length of its first list among `values`, or else zero.
Type with_sizes(const JsonValues& json, const Type& type, const std::vector<std::size_t>& values) {
  if (type.symbols().empty()) return type;
  Type filled = with_contents(type, [&](const Type& content, std::size_t position) {
    std::vector<std::size_t> inside;
    for (const std::size_t value : content.symbols().empty() ? std::vector<std::size_t>() : values) {
      if (type.form() == Form::option) inside.push_back(value);
      else if (type.form() != Form::record) std::ranges::copy(json.children(value), std::back_inserter(inside));
      else if (const auto field = fields_of(json, value, type)[position]) inside.push_back(*field);
    }
    return with_sizes(json, content, inside);
  });
  if (type.form() != Form::regular || type.size().constant()) return filled;
  const auto list = std::ranges::find(values, JsonKind::list, [&](std::size_t value) { return json.kind(value); });
  return Type::regular(list != values.end() ? std::ssize(json.children(*list)) : 0, filled.content());
}

class Filler {
 public:
  Filler(const JsonValues& json, const Type& item) : json_(json), builder_(with_handles(item)) {}

  void add(const Type& type, std::size_t value) {
    const JsonKind kind = json_.kind(value);
    switch (type.form()) {
      case Form::option:
        if (kind == JsonKind::null) builder_.none();
        else add(type.content(), value);
        return;
      case Form::opaque:
        if (kind == JsonKind::null || (type.name() == "string" && kind != JsonKind::string)) refuse(type, value);
        builder_.append(static_cast<std::int64_t>(value));
        return;
      case Form::number: add_number(type, value); return;
      case Form::record: add_record(type, value); return;
      case Form::regular:
      case Form::var: break;
    }
    builder_.begin_list();
    for (const std::size_t item : items_of(type, value)) add(type.content(), item);
    builder_.end_list();
  }

  [[nodiscard]] std::vector<std::size_t> items_of(const Type& type, std::size_t list) const {
    if (json_.kind(list) != JsonKind::list) refuse(type, list);
    std::vector<std::size_t> items = json_.children(list);
    if (type.form() == Form::regular && type.size() != std::ssize(items))
      json_.fail(list, fmt::format("this list has {} items, and the type needs {}; for lists of any length, write var",
                                   items.size(), type.size().str()));
    return items;
  }

  std::vector<Buffer> finish() { return builder_.finish().parts(); }

 private:
  [[noreturn]] void refuse(const Type& type, std::size_t value) const {
    json_.fail(
        value,
        fmt::format("there is {} where the type has {}{}", json_.description(value), type.str(),
                    json_.kind(value) == JsonKind::null ? "; to allow it, write " + Type::option(type).str() : ""));
  }

  void add_number(const Type& type, std::size_t value) {
    if (json_.kind(value) != (type.dtype() == DType::bool_ ? JsonKind::boolean : JsonKind::number) ||
        detail::is_complex(type.dtype()))
      refuse(type, value);
    try {
      builder_.append(number_of(json_, value));
    } catch (const OverflowError&) {
      json_.fail(value, fmt::format("{} is not a value of {}", json_.text(value), type.str()));
    }
  }

  void add_record(const Type& type, std::size_t value) {
    const bool is_tuple = type.fields().empty() && !type.contents().empty();
    if (json_.kind(value) != (is_tuple ? JsonKind::list : JsonKind::object) ||
        (is_tuple && json_.children(value).size() != type.contents().size()))
      refuse(type, value);
    const std::vector<std::optional<std::size_t>> fields = fields_of(json_, value, type);
    builder_.begin_record();
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const Type& content = type.contents()[i];
      if (fields[i]) add(content, *fields[i]);
      else if (content.form() == Form::option) builder_.none();
      else
        json_.fail(value, fmt::format("this object has no key '{}'; to allow that, write {}", type.field(i),
                                      Type::option(content).str()));
    }
    builder_.end_record();
  }

  const JsonValues& json_;
  ArrayBuilder builder_;
};

Array single_number(const JsonValues& json, std::size_t value, const Type& type) {
  Filler filler(json, type.dtype());
  filler.add(type.dtype(), value);
  return {type.on({}), {detail::reshaped(filler.finish().at(0), {})}};
}

}  // namespace

Array array_of(const JsonValues& json, std::size_t value, const std::optional<Type>& type) {
  if (type && type->form() == Form::number) return single_number(json, value, *type);
  if (!type && json.kind(value) == JsonKind::boolean)
    return single_number(json, value, Type(DType::bool_).with_kind(Kind::python));
  if (!type && json.kind(value) == JsonKind::number) {
    const Type dtype = number_of(json, value).dtype();
    return single_number(json, value, dtype.dtype() == DType::uint64 ? dtype : dtype.with_kind(Kind::python));
  }
  if (type && type->form() != Form::regular)
    throw TypeError(fmt::format("{} has no length; start it with n *", type->str()));
  if (json.kind(value) != JsonKind::list)
    json.fail(value, fmt::format("there is {}, not a list", json.description(value)));

  const Type whole =
      type ? with_sizes(json, *type, {value}).with_kind(type->kind()).on({})
           : Type::regular(std::ssize(json.children(value)), infer_item_type(json, value)).with_kind(Kind::awkward);
  Filler filler(json, whole.content());
  for (const std::size_t item : filler.items_of(whole, value)) filler.add(whole.content(), item);
  std::vector<Buffer> parts = filler.finish();
  return whole.kind() == Kind::awkward ? Array(whole, std::move(parts))
                                       : Array(detail::reshaped(parts[0], Array(whole, parts).shape()));
}

}  // namespace tracefuse::cli
