#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tracefuse/ir/limits.h"
#include "tracefuse/ir/type.h"

namespace tracefuse::detail {

/// Reads the tokens that type strings and IR text share. Spaces and `#` comments are skipped.
class Scanner {
 public:
  /// Bounds recursion on nested text while it lives.
  class Nested {
   public:
    explicit Nested(Scanner& scanner);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

  Scanner(std::string_view text, std::string subject, std::size_t longest = longest_formula);

  /// The next character, or zero at the end.
  char peek();
  bool at_end();
  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);
  /// The next identifier, not consumed; empty if something else follows.
  std::string_view peek_word();
  bool accept_word(std::string_view wanted);
  std::string word();
  std::string string();
  /// An identifier or a quoted string.
  std::string name();
  /// The characters of a number, `inf`, `nan`, `true` or `false`.
  std::string_view literal();
  std::int64_t integer();
  /// What followed the `#` of the last comment, which is then forgotten.
  std::string_view take_comment() { return std::exchange(comment_, {}); }
  [[noreturn]] void fail(const std::string& problem) const;

  /// Reads items separated by commas up to `close`.
  template <class Read>
  void list(std::string_view close, Read read) {
    if (accept(close)) return;
    read();
    while (accept(",")) read();
    expect(close);
  }

 private:
  std::string_view text_;
  std::string subject_;
  std::string_view comment_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

std::string quote(std::string_view text);
/// An identifier as it is, anything else quoted.
std::string name_text(std::string_view name);

Size read_size(Scanner& scanner);
/// One dimension and the `*` after it.
Size read_dimension(Scanner& scanner);
Device read_device(Scanner& scanner);
Type read_type(Scanner& scanner);

}  // namespace tracefuse::detail
