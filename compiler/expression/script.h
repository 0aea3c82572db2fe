#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/ir/node.h"

namespace tracefuse::detail::expression {

/// Bytes of the text.
struct Extent {
  std::size_t begin = 0;
  std::size_t end = 0;
};

class SourceText {
 public:
  SourceText(std::string text, std::string name);

  [[nodiscard]] std::string_view all() const { return text_; }
  [[nodiscard]] std::string_view operator[](Extent extent) const {
    return all().substr(extent.begin, extent.end - extent.begin);
  }
  [[nodiscard]] Origin origin(Extent extent) const;
  /// The message starts with the line and column, and ends with that line, marked.
  [[noreturn]] void fail(ErrorKind kind, Extent extent, const std::string& problem) const;

 private:
  [[nodiscard]] std::size_t line_number(std::size_t position) const;
  [[nodiscard]] Extent line(std::size_t number) const;

  std::string text_;
  std::string name_;
  std::vector<std::size_t> line_starts_{0};
};

struct Token {
  enum class Kind : std::uint8_t { name, number, string, mark, end_of_statement, end };

  Kind kind = Kind::end;
  Extent extent;
  /// Of a string, with its escapes undone.
  std::string text{};
};

std::vector<Token> split_into_tokens(const SourceText& source);

struct Syntax {
  enum class Kind : std::uint8_t {
    name,
    number,
    string,
    ellipsis,
    /// A part of a slice that is left out.
    omitted,
    /// Unary or binary. The text names its ufunc.
    operation,
    attribute,
    subscript,
    /// The function, then its arguments.
    call,
    keyword,
    slice,
    tuple,
    list,
    /// Keys and values, in turn.
    dict,
    /// The value, and then its `targets`.
    assignment,
    target,
  };

  Kind kind = Kind::omitted;
  /// What an error points at: for an operation its mark, and for a call the function's name.
  Extent extent;
  std::string text{};
  std::vector<std::size_t> children{};
  /// For a name or an attribute. It then means a function, even if an array has that name.
  bool is_called = false;
};

/// Children come before their parents, so that no walk of it recurses. The last node gives the results.
struct Script {
  explicit Script(SourceText text);

  SourceText source;
  std::vector<Syntax> nodes;
};

}  // namespace tracefuse::detail::expression
