#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tracefuse/ir/scalar.h"
#include "tracefuse/ir/type.h"
#include "tracefuse/runtime/keys.h"

namespace tracefuse {

namespace detail {
struct View;
struct Access;
}  // namespace detail

class Key;

/// An array with a type and no data. What is done to it is recorded in its trace. Copies and views of one see each
/// other's writes.
class TypeTracer {
 public:
  [[nodiscard]] Type type() const;
  [[nodiscard]] Kind kind() const;
  [[nodiscard]] DType dtype() const { return type().dtype(); }
  /// The leading regular dimensions.
  [[nodiscard]] Shape shape() const { return type().shape(); }
  /// The number of dimensions down to the first number or record.
  [[nodiscard]] int ndim() const;
  /// The field names of its outermost records.
  [[nodiscard]] std::vector<std::string> fields() const;
  /// The name of those records, if they have one.
  [[nodiscard]] std::string record_name() const;

  /// `x["pt"]`, `x[mask]`, `x[-1]`, `x[{Slice{1, -1}, new_axis, ellipsis}]`.
  TypeTracer operator[](const Key& key) const;
  TypeTracer operator[](std::initializer_list<Key> keys) const;
  [[nodiscard]] TypeTracer index(std::span<const Key> keys) const;

 private:
  friend struct detail::Access;
  explicit TypeTracer(std::shared_ptr<const detail::View> view) : view_(std::move(view)) {}

  std::shared_ptr<const detail::View> view_;
};

/// A tracer or a literal, and the line where it is used. Literals are weak, like Python's: `x * 2.5` keeps float32.
class Operand {
 public:
  using Where = std::source_location;

  Operand(TypeTracer tracer, Where where = Where::current()) : value_(std::move(tracer)), where_(where) {}
  template <detail::Number T>
  Operand(T literal, Where where = Where::current()) : value_(Scalar(literal)), where_(where) {}
  Operand(Scalar literal, Where where = Where::current()) : value_(literal), where_(where) {}
  template <detail::ComplexNumber T>
  Operand(const T& literal, Where where = Where::current())
      : value_(std::pair<double, double>(literal.real(), literal.imag())), where_(where) {}
  Operand(Size size, Where where = Where::current()) : value_(std::move(size)), where_(where) {}

 private:
  friend struct detail::Access;
  std::variant<TypeTracer, Scalar, Size, std::pair<double, double>> value_;
  Where where_;
};

/// The records with only these fields, as in `x[["pt", "eta"]]`.
struct Fields {
  std::vector<std::string> names;
};

/// One item of a subscript: a position, a slice, a new axis, an ellipsis, fields, a mask or an array of positions.
class Key {
 public:
  using Item = std::variant<Size, Slice, NewAxis, Ellipsis, std::string, Fields, TypeTracer>;

  template <class T>
    requires std::is_constructible_v<Item, T>
  Key(T item, Operand::Where where = Operand::Where::current()) : item_(std::move(item)), where_(where) {}

 private:
  friend struct detail::Access;
  Item item_;
  Operand::Where where_;
};

/// NumPy's `target[keys] = values`. A write to an argument, or to a view of one, is made in the caller's memory.
void assign(const TypeTracer& target, const std::vector<Key>& keys, const Operand& values);
inline void assign(const TypeTracer& target, const Operand& values) { assign(target, {}, values); }

}  // namespace tracefuse
