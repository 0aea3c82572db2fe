#include <fmt/core.h>

#include <algorithm>

#include "script.h"
#include "tracefuse/ir/limits.h"
#include "tracefuse/ir/plain_text.h"

namespace tracefuse::detail::expression {
namespace {

// Of a long line, this much is quoted on each side of a mistake, and as a comment in the IR.
constexpr std::size_t quoted_bytes = 60;
constexpr std::size_t commented_bytes = 200;

bool starts_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; }
std::size_t characters(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::size_t character_at(std::string_view text, std::size_t position) {
  while (position > 0 && position < text.size() && !starts_character(text[position])) --position;
  return position;
}

}  // namespace

SourceText::SourceText(std::string text, std::string name) : text_(std::move(text)), name_(std::move(name)) {
  if (text_.size() > longest_formula)
    throw ValueError(fmt::format("{} has {} bytes, and the limit is {}", name_, text_.size(), longest_formula));
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF"; text_.starts_with(byte_order_mark))
    text_.erase(0, byte_order_mark.size());
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n') line_starts_.push_back(i + 1);
  }
}

std::size_t SourceText::line_number(std::size_t position) const {
  return std::ranges::upper_bound(line_starts_, position) - line_starts_.begin();
}

Extent SourceText::line(std::size_t number) const {
  Extent extent{line_starts_[number - 1], number < line_starts_.size() ? line_starts_[number] - 1 : text_.size()};
  if ((*this)[extent].ends_with('\r')) --extent.end;
  return extent;
}

Origin SourceText::origin(Extent extent) const {
  const std::size_t number = line_number(extent.begin);
  std::string_view text = (*this)[line(number)];
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return {name_, static_cast<int>(number), {}, std::string(text.substr(0, character_at(text, commented_bytes)))};
}

void SourceText::fail(ErrorKind kind, Extent extent, const std::string& problem) const {
  const std::size_t number = line_number(extent.begin);
  const Extent whole = line(number);
  const std::size_t at = std::min(extent.begin, whole.end);
  const Extent shown{character_at(text_, at - std::min(at - whole.begin, quoted_bytes)),
                     std::max(character_at(text_, std::min(at + quoted_bytes, whole.end)), at)};
  const std::string lead = shown.begin > whole.begin ? "..." : "";
  const std::string quoted = lead + one_line(std::string((*this)[shown])) + (shown.end < whole.end ? "..." : "");
  const std::size_t marks = std::max<std::size_t>(characters((*this)[{at, std::clamp(extent.end, at, shown.end)}]), 1);
  raise(kind, fmt::format("{}:{}:{}: {}\n  {}\n  {}{}", name_, number, characters((*this)[{whole.begin, at}]) + 1,
                          problem, quoted, std::string(lead.size() + characters((*this)[{shown.begin, at}]), ' '),
                          std::string(marks, '^')));
}

}  // namespace tracefuse::detail::expression
