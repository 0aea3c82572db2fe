#include "scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/limits.h"
#include "tracefuse/ir/plain_text.h"

namespace tracefuse::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_word(char c) { return starts_word(c) || is_digit(c); }

}  // namespace

Scanner::Scanner(std::string_view text, std::string subject, std::size_t longest)
    : text_(text), subject_(std::move(subject)) {
  if (text.size() > longest)
    throw ValueError(fmt::format("{} has {} bytes, and the limit is {}", subject_, text.size(), longest));
}

Scanner::Nested::Nested(Scanner& scanner) : scanner_(scanner) {
  if (++scanner.depth_ > deepest_nesting) scanner.fail(fmt::format("nested more than {} deep", deepest_nesting));
}

char Scanner::peek() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c != '#' && c != ' ' && c != '\t' && c != '\r' && c != '\n') return c;
    ++position_;
    if (c != '#') continue;
    comment_ = text_.substr(position_, text_.find('\n', position_) - position_);
    position_ += comment_.size();
    if (comment_.ends_with('\r')) comment_.remove_suffix(1);
  }
  return '\0';
}

bool Scanner::at_end() { return peek() == '\0' && position_ == text_.size(); }

bool Scanner::accept(std::string_view punctuation) {
  peek();
  if (!text_.substr(position_).starts_with(punctuation)) return false;
  position_ += punctuation.size();
  return true;
}

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail(fmt::format("expected '{}'", punctuation));
}

std::string_view Scanner::peek_word() {
  if (!starts_word(peek())) return {};
  const std::string_view rest = text_.substr(position_);
  return {rest.begin(), std::ranges::find_if_not(rest, continues_word)};
}

bool Scanner::accept_word(std::string_view wanted) { return peek_word() == wanted && accept(wanted); }

std::string Scanner::word() {
  const std::string_view found = peek_word();
  if (found.empty()) fail("expected a name");
  position_ += found.size();
  return std::string(found);
}

std::string Scanner::string() {
  expect("\"");
  std::string result;
  while (position_ < text_.size() && text_[position_] != '\n') {
    char c = text_[position_++];
    if (c == '"') return result;
    if (c == '\\') {
      const std::string_view escape = text_.substr(position_, 3);
      unsigned code = 0;
      if (escape.starts_with('"') || escape.starts_with('\\')) {
        c = text_[position_++];
      } else if (escape.size() == 3 && escape[0] == 'x' &&
                 std::from_chars(escape.begin() + 1, escape.end(), code, 16).ptr == escape.end()) {
        c = static_cast<char>(code);
        position_ += 3;
      } else {
        fail("unknown escape in a string");
      }
    }
    result += c;
  }
  fail("a string is not closed");
}

std::string Scanner::name() { return peek() == '"' ? string() : word(); }

std::string_view Scanner::literal() {
  peek();
  const std::string_view rest = text_.substr(position_);
  const auto in_literal = [](char c) { return continues_word(c) || c == '-' || c == '+' || c == '.'; };
  const std::string_view found(rest.begin(), std::ranges::find_if_not(rest, in_literal));
  position_ += found.size();
  return found;
}

std::int64_t Scanner::integer() {
  peek();
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.begin() + position_, text_.end(), value);
  if (error != std::errc()) fail("expected an integer of at most 64 bits");
  position_ = static_cast<std::size_t>(end - text_.begin());
  return value;
}

void Scanner::fail(const std::string& problem) const {
  const std::string_view before = text_.substr(0, position_);
  const std::size_t column = position_ - (before.rfind('\n') + 1) + 1;
  if (text_.find('\n') == std::string_view::npos) {
    throw ValueError(fmt::format("{}, column {}: {}", subject_, column, problem));
  }
  throw ValueError(
      fmt::format("{}, line {}, column {}: {}", subject_, std::ranges::count(before, '\n') + 1, column, problem));
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (is_control(c)) result += fmt::format("\\x{:02x}", static_cast<int>(c));
    else result += c;
  }
  return result + '"';
}

std::string name_text(std::string_view name) {
  const bool plain = !name.empty() && starts_word(name[0]) && std::ranges::all_of(name, continues_word);
  return plain ? std::string(name) : quote(name);
}

}  // namespace tracefuse::detail
