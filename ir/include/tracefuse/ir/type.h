#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/ir/device.h"
#include "tracefuse/ir/dtype.h"
#include "tracefuse/ir/size.h"

namespace tracefuse {

/// Whose rules a value follows: the same type broadcasts and reduces differently in NumPy and Awkward.
enum class Kind : std::uint8_t { numpy, awkward, python };

/// The type of an array as Awkward writes it: `n * var * {pt: float32, charge: ?int32}`.
class Type {
 public:
  enum class Form : std::uint8_t { number, regular, var, option, record, opaque };

  Type(DType dtype = DType::float64) : dtype_(dtype) {}
  /// Parses the type language; throws ValueError with the column of a mistake.
  Type(std::string_view text);
  Type(const char* text) : Type(std::string_view(text)) {}
  Type(const std::string& text) : Type(std::string_view(text)) {}

  static Type dense(const Shape& shape, DType dtype);
  static Type regular(Size size, Type content);
  static Type var(Type content);
  static Type option(Type content);
  /// A record with no field names is a tuple.
  static Type record(std::vector<std::string> fields, std::vector<Type> contents, std::string name = {});
  /// Data that cannot be computed on, such as strings. A program moves an int64 handle in place of each item.
  static Type opaque(std::string description);

  [[nodiscard]] Form form() const { return form_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Type with_kind(Kind kind) const;
  /// Where the whole array lives: `n * float32 on cuda:0`.
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] Type on(Device device) const;
  /// The dtype beneath all dimensions and options.
  [[nodiscard]] DType dtype() const;
  /// The leading regular dimensions.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] const Size& size() const { return size_; }
  [[nodiscard]] const Type& content() const { return contents_.at(0); }
  [[nodiscard]] const std::vector<Type>& contents() const { return contents_; }
  [[nodiscard]] const std::vector<std::string>& fields() const { return fields_; }
  /// A field's name, or its position in a tuple.
  [[nodiscard]] std::string field(std::size_t position) const;
  /// A record's name or an opaque type's description.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The symbols in its dimensions.
  [[nodiscard]] std::vector<std::string> symbols() const;
  /// The same type with `change` applied to each regular dimension.
  [[nodiscard]] Type map_sizes(const std::function<Size(const Size&)>& change) const;

  [[nodiscard]] std::string str() const;
  /// As `str`, and marked with the kind where the type does not imply it, so that it parses back.
  [[nodiscard]] std::string declaration() const;

  friend bool operator==(const Type&, const Type&) = default;

 private:
  Type(Form form, std::vector<Type> contents);
  [[nodiscard]] Kind implied_kind() const;
  [[nodiscard]] std::string structure() const;

  Form form_ = Form::number;
  Kind kind_ = Kind::numpy;
  DType dtype_ = DType::float64;
  /// The levels around its innermost content.
  int depth_ = 0;
  Device device_;
  Size size_;
  std::vector<Type> contents_;
  std::vector<std::string> fields_;
  std::string name_;
};

namespace detail {
/// How many buffers hold a value: one for each number, opaque item, `var` and option, in depth-first order.
std::size_t count_parts(const Type& type);
}  // namespace detail

}  // namespace tracefuse
