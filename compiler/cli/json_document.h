#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/runtime/array.h"

namespace tracefuse::cli {

/// All the JSON that a command has read, as values in the order of their text. A value's number is also the handle that
/// stands for it in an opaque column.
class JsonValues {
 public:
  enum class Kind : std::uint8_t { null, boolean, number, string, list, object };

  /// Gives the number of its value. Several values are taken as the items of a list. With `is_lines` so is one, unless
  /// it is a list of many lines. Throws ValueError with the line of a mistake.
  std::size_t read(const std::string& text, std::string name, bool is_lines);

  [[nodiscard]] Kind kind(std::size_t value) const { return values_.at(value).kind; }
  /// A number as it is written, a string without its escapes, `true` or `false`.
  [[nodiscard]] std::string_view text(std::size_t value) const;
  /// A list's items, or an object's keys. A key's value has the next number.
  [[nodiscard]] std::vector<std::size_t> children(std::size_t value) const;
  /// `a list`
  [[nodiscard]] std::string description(std::size_t value) const;
  [[nodiscard]] std::size_t line(std::size_t value) const { return values_.at(value).line; }
  /// `events.json, line 3`
  [[nodiscard]] std::string place(std::size_t value) const;
  [[noreturn]] void fail(std::size_t value, const std::string& problem) const;

 private:
  class Reader;

  struct Value {
    Kind kind = Kind::null;
    std::uint32_t line = 1;
    /// The number of the first value after all that it holds.
    std::size_t end = 0;
    std::size_t text_start = 0;
  };

  std::vector<Value> values_;
  std::string texts_;
  /// Each file's first value, and its name.
  std::vector<std::pair<std::size_t, std::string>> files_;
};

/// The type of the items of a list. What is not all numbers, all lists or all objects is opaque, and so is an error
/// only if it is computed on.
Type infer_item_type(const JsonValues& json, std::size_t list);
/// The number that a value is: an integer where it is written as one and fits 64 bits, and otherwise a float.
Scalar number_of(const JsonValues& json, std::size_t value);
/// A list or a number, as `type` or else as what it is. Throws ValueError with the line of a value that does not suit.
Array array_of(const JsonValues& json, std::size_t value, const std::optional<Type>& type);

}  // namespace tracefuse::cli
