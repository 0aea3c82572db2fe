#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "script.h"

namespace tracefuse::detail::expression {
namespace {

using Kind = Token::Kind;

constexpr std::array<std::string_view, 11> long_marks{
    "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
constexpr std::string_view short_marks = "+-*/%@&|^~!<>=.,:()[]{}";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

class Lexer {
 public:
  explicit Lexer(const SourceText& source) : source_(source), text_(source.all()) {}

  std::vector<Token> run() && {
    while (next_ < text_.size()) read_one();
    if (!open_.empty())
      fail({open_.back(), open_.back() + 1}, fmt::format("this '{}' is never closed", text_[open_.back()]));
    const std::size_t end = tokens_.empty() ? 0 : tokens_.back().extent.end;
    tokens_.push_back({Kind::end, {end, end}});
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void fail(Extent extent, const std::string& problem) const {
    source_.fail(ErrorKind::value, extent, problem);
  }
  [[nodiscard]] char at(std::size_t position) const { return position < text_.size() ? text_[position] : '\0'; }

  void take(Kind kind, std::size_t end) {
    tokens_.push_back({kind, {next_, end}, std::string(source_[{next_, end}])});
    next_ = end;
  }

  void read_one() {
    const char c = text_[next_];
    const std::string_view rest = text_.substr(next_);
    if (c == ';' || (c == '\n' && open_.empty())) take(Kind::end_of_statement, next_ + 1);
    else if (c == ' ' || c == '\t' || c == '\r' || c == '\n') ++next_;
    else if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) next_ += rest.find('\n') + 1;
    else if (c == '#') next_ += std::min(rest.find('\n'), rest.size());
    else if (is_digit(c) || (c == '.' && is_digit(at(next_ + 1)))) read_number();
    else if (is_letter(c)) read_name();
    else if (c == '"' || c == '\'') read_string();
    else read_mark();
  }

  void read_name() {
    std::size_t end = next_;
    while (is_letter(at(end)) || is_digit(at(end))) ++end;
    take(Kind::name, end);
  }

  // Letters too, so that `2x` is one token that is no number.
  void read_number() {
    const bool has_base = at(next_) == '0' && std::string_view("xXbBoO").find(at(next_ + 1)) != std::string_view::npos;
    const auto is_sign_of_exponent = [&](std::size_t i) {
      return (at(i) == '+' || at(i) == '-') && !has_base && (at(i - 1) == 'e' || at(i - 1) == 'E');
    };
    std::size_t end = next_;
    while (is_digit(at(end)) || is_letter(at(end)) || at(end) == '.' || is_sign_of_exponent(end)) ++end;
    take(Kind::number, end);
  }

  void read_string() {
    std::string value;
    std::size_t end = next_ + 1;
    for (; at(end) != text_[next_]; ++end) {
      if (end == text_.size() || at(end) == '\n') fail({next_, end}, "this string is never closed");
      const bool is_escape = at(end) == '\\';
      if (is_escape) ++end;
      if (is_escape && std::string_view("\\\"'").find(at(end)) == std::string_view::npos)
        fail({end - 1, end + 1}, "only a quote or a backslash can follow a backslash");
      value += at(end);
    }
    take(Kind::string, end + 1);
    tokens_.back().text = std::move(value);
  }

  void read_mark() {
    const std::string_view rest = text_.substr(next_);
    const auto* found = std::ranges::find_if(long_marks, [&](std::string_view mark) { return rest.starts_with(mark); });
    if (found == long_marks.end() && short_marks.find(rest[0]) == std::string_view::npos) {
      fail({next_, next_ + 1}, static_cast<unsigned char>(rest[0]) < 0x80
                                   ? "this character has no meaning in an expression"
                                   : "outside strings, an expression has only ASCII characters");
    }
    if (rest[0] == '(' || rest[0] == '[' || rest[0] == '{') open_.push_back(next_);
    if ((rest[0] == ')' || rest[0] == ']' || rest[0] == '}') && !open_.empty()) open_.pop_back();
    take(Kind::mark, next_ + (found != long_marks.end() ? found->size() : 1));
  }

  const SourceText& source_;
  std::string_view text_;
  std::size_t next_ = 0;
  /// Where the brackets are that a line's end does not close.
  std::vector<std::size_t> open_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> split_into_tokens(const SourceText& source) { return Lexer(source).run(); }

}  // namespace tracefuse::detail::expression
