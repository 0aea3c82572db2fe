#include "tracefuse/ir/type.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>

#include "scanner.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse {

Type::Type(Form form, std::vector<Type> contents) : form_(form), contents_(std::move(contents)) {
  for (Type& content : contents_) {
    content.kind_ = content.implied_kind();
    content.device_ = {};
    depth_ = std::max(depth_, content.depth_ + 1);
  }
  if (depth_ >= detail::deepest_nesting)
    throw ValueError(fmt::format("a type cannot be nested more than {} deep", detail::deepest_nesting));
  kind_ = implied_kind();
}

Type::Type(std::string_view text) {
  detail::Scanner scanner(text, "type " + detail::quote(text.substr(0, 200)));
  *this = detail::read_type(scanner);
  if (!scanner.at_end()) scanner.fail("unexpected text after the type");
}

Type Type::dense(const Shape& shape, DType dtype) {
  Type type(dtype);
  for (const Size& size : std::views::reverse(shape)) type = regular(size, std::move(type));
  return type;
}

Type Type::regular(Size size, Type content) {
  std::vector<Type> contents;
  contents.push_back(std::move(content));
  Type type(Form::regular, std::move(contents));
  type.size_ = std::move(size);
  return type;
}

Type Type::var(Type content) { return {Form::var, {std::move(content)}}; }

Type Type::option(Type content) {
  return content.form_ == Form::option ? std::move(content) : Type(Form::option, {std::move(content)});
}

Type Type::record(std::vector<std::string> fields, std::vector<Type> contents, std::string name) {
  if (!fields.empty() && fields.size() != contents.size()) throw ValueError("a record names all its fields or none");
  std::set<std::string_view> seen;
  for (const std::string& field : fields) {
    if (!seen.insert(field).second) throw ValueError("a record has two fields named " + detail::quote(field));
  }
  Type type(Form::record, std::move(contents));
  type.fields_ = std::move(fields);
  type.name_ = std::move(name);
  return type;
}

Type Type::opaque(std::string description) {
  Type type(Form::opaque, {});
  type.name_ = std::move(description);
  return type;
}

Kind Type::implied_kind() const {
  if (form_ == Form::regular) return content().kind_;
  return form_ == Form::number ? Kind::numpy : Kind::awkward;
}

Type Type::with_kind(Kind kind) const {
  if ((kind != Kind::awkward && implied_kind() == Kind::awkward) || (kind == Kind::python && form_ != Form::number)) {
    throw TypeError(fmt::format("{} cannot be of that kind", str()));
  }
  Type type = *this;
  type.kind_ = kind;
  return type;
}

Type Type::on(Device device) const {
  if (kind_ == Kind::python && !device.is_host()) throw TypeError("a Python scalar cannot be on a device");
  Type type = *this;
  type.device_ = device;
  return type;
}

DType Type::dtype() const {
  if (form_ == Form::record || form_ == Form::opaque) throw TypeError(fmt::format("{} has no single dtype", str()));
  return form_ == Form::number ? dtype_ : content().dtype();
}

Shape Type::shape() const {
  Shape sizes;
  for (const Type* type = this; type->form_ == Form::regular; type = &type->content()) sizes.push_back(type->size_);
  return sizes;
}

std::string Type::field(std::size_t position) const {
  return fields_.empty() ? std::to_string(position) : fields_.at(position);
}

std::vector<std::string> Type::symbols() const {
  std::vector<std::string> names = size_.symbols();
  for (const Type& content : contents_) std::ranges::move(content.symbols(), std::back_inserter(names));
  return names;
}

Type Type::map_sizes(const std::function<Size(const Size&)>& change) const {
  Type type = *this;
  if (form_ == Form::regular) type.size_ = change(size_);
  for (Type& content : type.contents_) content = content.map_sizes(change);
  return type;
}

std::string Type::str() const { return device_.is_host() ? structure() : structure() + " on " + device_.str(); }

std::string Type::structure() const {
  switch (form_) {
    case Form::number: return std::string(to_string(dtype_));
    case Form::regular: return detail::dimension_text(size_) + " * " + content().str();
    case Form::var: return "var * " + content().str();
    case Form::option: {
      const bool of_lists = content().form_ == Form::var || content().form_ == Form::regular;
      return of_lists ? "option[" + content().str() + "]" : "?" + content().str();
    }
    case Form::opaque: return name_ == "string" || name_ == "bytes" ? name_ : "opaque[" + detail::quote(name_) + "]";
    case Form::record: break;
  }
  std::vector<std::string> items;
  items.reserve(contents_.size());
  for (std::size_t i = 0; i < contents_.size(); ++i) {
    items.push_back((fields_.empty() ? "" : detail::name_text(fields_[i]) + ": ") + contents_[i].str());
  }
  const std::string inside = fmt::format("{}", fmt::join(items, ", "));
  if (name_.empty()) return fields_.empty() && !contents_.empty() ? "(" + inside + ")" : "{" + inside + "}";
  const bool reserved = name_ == "option" || name_ == "opaque" || name_ == "var" || detail::parse_dtype(name_);
  return (reserved ? detail::quote(name_) : detail::name_text(name_)) + "[" + inside + "]";
}

std::string Type::declaration() const {
  if (kind_ == implied_kind()) return str();
  return (kind_ == Kind::python ? "python " : "awkward ") + str();
}

std::size_t detail::count_parts(const Type& type) {
  std::size_t count = type.form() == Type::Form::regular || type.form() == Type::Form::record ? 0 : 1;
  for (const Type& content : type.contents()) count += count_parts(content);
  return count;
}

}  // namespace tracefuse
