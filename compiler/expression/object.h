#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "script.h"
#include "tracefuse/reducers.h"
#include "tracefuse/trace.h"

namespace tracefuse::detail::expression {

struct Function;
struct Object;

struct None {};

/// A tuple, a list or a dict. Names share its items, so that nesting it in itself does not copy them.
struct Sequence {
  enum class Kind : std::uint8_t { tuple, list, dict };

  Kind kind = Kind::tuple;
  std::shared_ptr<const std::vector<Object>> items;
  /// A dict's keys. In a tuple, the names that its items were written as, if any.
  std::vector<std::string> names{};
  /// With those of the sequences among them.
  std::size_t total_items = 0;
  int depth = 1;
};

struct Library {
  enum class Name : std::uint8_t { numpy, linalg, awkward };
  Name name = Name::numpy;
};

/// The inputs whose names start with this, which ends in a dot.
struct Members {
  std::string prefix;
  /// What can follow it, up to the next dot.
  std::vector<std::string> names;
};

struct Callable {
  enum class Way : std::uint8_t { plain, numpy, awkward, method };

  const Function* function = nullptr;
  Way way = Way::plain;
  std::optional<TypeTracer> self{};
};

/// What a part of an expression stands for. A `Scalar` is a Python number, and a `Size` one that is not yet known.
struct Object {
  std::variant<None, Scalar, Size, std::string, DType, TypeTracer, Sequence, Slice, Ellipsis, Library, Members,
               Callable>
      value;
  Extent extent{};

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&value);
  }
  /// As in "axis is an integer, not a string".
  [[nodiscard]] std::string description() const;
};

/// An error that already names its place in the text.
struct Located {
  ErrorKind kind;
  Extent extent;
  std::string problem;
};

[[noreturn]] void fail(ErrorKind kind, Extent extent, std::string problem);

Object sequence(Sequence::Kind kind, std::vector<Object> items, Extent extent, std::vector<std::string> names = {});
Object tuple_of(const std::vector<TypeTracer>& arrays);
/// A plain number where it is known.
Object size_object(const Size& size);

/// Reads an object as what a function or an operator takes. A refusal points at the object, and calls it `role`.
class Reading {
 public:
  /// `member` is any tracer of the trace.
  Reading(const TypeTracer& member, const Object& object, std::string role)
      : member_(member), object_(object), role_(std::move(role)) {}

  [[nodiscard]] const Object& object() const { return object_; }
  [[nodiscard]] bool is_none() const { return object_.as<None>() != nullptr; }
  /// Whether it is a number, or an array with no dimensions.
  [[nodiscard]] bool is_single() const;

  [[nodiscard]] TypeTracer array() const;
  /// An Awkward array must turn out to be regular.
  [[nodiscard]] TypeTracer dense() const;
  [[nodiscard]] Scalar number() const;
  [[nodiscard]] int integer() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] Size size() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] DType dtype() const;

  [[nodiscard]] std::vector<Reading> items() const;
  /// Its items, or itself if it has none.
  [[nodiscard]] std::vector<Reading> one_or_many() const;
  /// A dict's keys, and otherwise none.
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<Operand> arrays() const;
  [[nodiscard]] std::vector<Operand> dense_arrays() const;
  [[nodiscard]] std::vector<int> integers() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Axes axes() const { return is_none() ? Axes() : Axes(integers()); }

  /// Nothing for None.
  template <class T>
  [[nodiscard]] std::optional<T> optional(T (Reading::*read)() const) const {
    return is_none() ? std::nullopt : std::optional((this->*read)());
  }
  /// The position of its text among the choices.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& choices) const;

  [[noreturn]] void refuse(const std::string& wanted) const;

 private:
  [[nodiscard]] std::vector<Reading> some_items() const;

  const TypeTracer& member_;
  const Object& object_;
  std::string role_;
};

}  // namespace tracefuse::detail::expression
