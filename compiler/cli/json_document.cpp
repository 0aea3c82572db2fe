#include "json_document.h"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "tracefuse/ir/errors.h"

namespace tracefuse::cli {
namespace {

constexpr std::size_t deepest_json = 64;
constexpr unsigned parse_flags =
    rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseStopWhenDoneFlag;

// NOLINTBEGIN(*-identifier-naming, *-member-functions-to-static, *-shadowing-base-method): as RapidJSON wants them
struct CountingLines : rapidjson::StringStream {
  using rapidjson::StringStream::StringStream;

  Ch Take() {
    line += *src_ == '\n' || (*src_ == '\r' && src_[1] != '\n') ? 1 : 0;
    return *src_++;
  }

  std::uint32_t line = 1;
};

}  // namespace

class JsonValues::Reader : public rapidjson::BaseReaderHandler<> {
 public:
  Reader(JsonValues& json, const std::string& text) : json_(json), text_(text), stream_(text.c_str()) {}

  bool Null() { return add(Kind::null); }
  bool Bool(bool value) { return add(Kind::boolean, value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    return add(Kind::number, {text, length});
  }
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) { return add(Kind::string, {text, length}); }
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) { return add(Kind::string, {text, length}); }
  bool StartArray() { return open(Kind::list); }
  bool StartObject() { return open(Kind::object); }
  bool EndArray(rapidjson::SizeType /*items*/) { return close(); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close(); }
  // NOLINTEND(*-identifier-naming, *-member-functions-to-static, *-shadowing-base-method)

  void read_all() {
    open(Kind::list);
    rapidjson::Reader parser;
    for (rapidjson::SkipWhitespace(stream_); stream_.Tell() < text_.size(); rapidjson::SkipWhitespace(stream_)) {
      if (const rapidjson::ParseResult result = parser.Parse<parse_flags>(stream_, *this); result.IsError())
        refuse(result);
      while (stream_.Peek() == ' ' || stream_.Peek() == '\t') stream_.Take();
      if (stream_.Tell() < text_.size() && stream_.Peek() != '\n' && stream_.Peek() != '\r')
        refuse({rapidjson::kParseErrorDocumentRootNotSingular, stream_.Tell()});
    }
    close();
  }

 private:
  bool add(Kind kind, std::string_view text = {}) {
    json_.values_.push_back({kind, stream_.line, json_.values_.size() + 1, json_.texts_.size()});
    json_.texts_ += text;
    return true;
  }

  bool open(Kind kind) {
    open_.push_back(json_.values_.size());
    add(kind);
    if (open_.size() > deepest_json)
      json_.fail(open_.back(), fmt::format("it is nested more than {} deep", deepest_json));
    return true;
  }

  bool close() {
    const std::size_t value = open_.back();
    open_.pop_back();
    json_.values_[value].end = json_.values_.size();
    if (json_.kind(value) != Kind::object) return true;
    std::set<std::string_view> keys;
    for (const std::size_t key : json_.children(value)) {
      if (!keys.insert(json_.text(key)).second)
        json_.fail(key, fmt::format("the key '{}' is there twice", json_.text(key)));
    }
    return true;
  }

  [[noreturn]] void refuse(const rapidjson::ParseResult& result) {
    constexpr std::size_t quoted_bytes = 20;
    std::size_t start = std::min(result.Offset(), text_.size());
    const bool is_at_end = start == text_.size();
    while (start > 0 && std::isalpha(static_cast<unsigned char>(text_[start - 1])) != 0) --start;
    const std::string_view rest = std::string_view(text_).substr(start);
    const std::size_t innermost = open_.back();
    if (is_at_end && open_.size() > 1)
      json_.fail(innermost, json_.description(innermost) + " starts here, and the text ends before it is closed");
    add(Kind::null);
    const std::string hint = open_.size() > 1 ? fmt::format(" It is in {} that starts on line {}.",
                                                            json_.description(innermost), json_.line(innermost))
                                              : "";
    json_.fail(json_.values_.size() - 1, fmt::format("this is not JSON: '{}'. {}{}",
                                                     rest.substr(0, std::min(rest.find_first_of("\r\n"), quoted_bytes)),
                                                     rapidjson::GetParseError_En(result.Code()), hint));
  }

  JsonValues& json_;
  const std::string& text_;
  CountingLines stream_;
  std::vector<std::size_t> open_;
};

std::size_t JsonValues::read(const std::string& text, std::string name, bool is_lines) {
  const std::size_t all = values_.size();
  files_.emplace_back(all, std::move(name));
  Reader(*this, text).read_all();
  const bool is_empty = values_.size() == all + 1;
  if (is_empty && !is_lines) fail(all, "there is no JSON value");
  if (is_empty || values_[all + 1].end < values_.size()) return all;
  const bool is_plain_list = kind(all + 1) == Kind::list && values_.back().line > line(all + 1);
  return is_lines && !is_plain_list ? all : all + 1;
}

std::string_view JsonValues::text(std::size_t value) const {
  const std::size_t end = value + 1 < values_.size() ? values_[value + 1].text_start : texts_.size();
  return std::string_view(texts_).substr(values_.at(value).text_start, end - values_[value].text_start);
}

std::vector<std::size_t> JsonValues::children(std::size_t value) const {
  const std::size_t keys = kind(value) == Kind::object ? 1 : 0;
  std::vector<std::size_t> all;
  for (std::size_t next = value + 1; next < values_[value].end; next = values_[next + keys].end) all.push_back(next);
  return all;
}

std::string JsonValues::description(std::size_t value) const {
  return std::array{"null", "a boolean", "a number", "a string", "a list", "an object"}.at(
      static_cast<std::size_t>(kind(value)));
}

std::string JsonValues::place(std::size_t value) const {
  const auto after = std::ranges::upper_bound(files_, value, {}, [](const auto& file) { return file.first; });
  return fmt::format("{}, line {}", std::prev(after)->second, line(value));
}

void JsonValues::fail(std::size_t value, const std::string& problem) const {
  throw ValueError(place(value) + ": " + problem);
}

}  // namespace tracefuse::cli
