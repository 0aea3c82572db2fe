// Infers a type from JSON as Awkward does: integers among floats are floats, and null or a missing key makes an option.

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <map>

#include "json_document.h"

namespace tracefuse::cli {
namespace {

using JsonKind = JsonValues::Kind;

// With more, the keys are data and not the names of columns.
constexpr std::size_t most_fields = 4096;

bool is_written_as_integer(std::string_view number) {
  return number.find_first_not_of("-0123456789") == std::string_view::npos;
}

/// All the values at one place in the structure.
class Survey {
 public:
  void add(const JsonValues& json, std::size_t value) {
    const JsonKind kind = json.kind(value);
    if (kind == JsonKind::null) return;
    ++present_;
    if (!first_) first_ = value;
    if (kind != json.kind(*first_) && problem_.empty()) {
      problem_ = fmt::format("mixed items: {} ({}) and {} (line {})", json.description(*first_), json.place(*first_),
                             json.description(value), json.line(value));
    }
    if (!problem_.empty()) return;
    if (kind == JsonKind::number) add_number(json, value);
    for (const std::size_t child : json.children(value)) {
      if (kind == JsonKind::list) add_item(json, child);
      else add_member(json, child);
    }
  }

  /// `places` counts those that hold null, or nothing, too.
  [[nodiscard]] Type type(const JsonValues& json, std::size_t places) const {
    return present_ < places ? Type::option(present_type(json)) : present_type(json);
  }

 private:
  void add_number(const JsonValues& json, std::size_t value) {
    const DType dtype = number_of(json, value).dtype();
    has_floats_ = has_floats_ || !is_written_as_integer(json.text(value));
    has_negatives_ = has_negatives_ || json.text(value).starts_with('-');
    has_vast_ = has_vast_ || dtype == DType::float64;
    if (dtype != DType::int64 && !beyond_int64_) beyond_int64_ = value;
  }

  void add_item(const JsonValues& json, std::size_t item) {
    contents_.resize(1);
    contents_[0].add(json, item);
    ++items_;
  }

  void add_member(const JsonValues& json, std::size_t key) {
    const auto [entry, is_new] = positions_.try_emplace(std::string(json.text(key)), contents_.size());
    if (is_new) contents_.emplace_back();
    contents_[entry->second].add(json, key + 1);
    if (contents_.size() > most_fields)
      problem_ = fmt::format("mixed objects with more than {} keys in all ({})", most_fields, json.place(key));
  }

  [[nodiscard]] Type number_type(const JsonValues& json) const {
    if (has_floats_) return DType::float64;
    if (!beyond_int64_) return DType::int64;
    if (!has_negatives_ && !has_vast_) return DType::uint64;
    return Type::opaque(fmt::format("integers that do not fit 64 bits ({}) unless --arg gives them a float's type",
                                    json.place(*beyond_int64_)));
  }

  [[nodiscard]] Type present_type(const JsonValues& json) const {
    if (!problem_.empty()) return Type::opaque(problem_);
    if (!first_) return DType::float64;
    switch (json.kind(*first_)) {
      case JsonKind::boolean: return DType::bool_;
      case JsonKind::number: return number_type(json);
      case JsonKind::list: return Type::var(contents_.empty() ? Type() : contents_[0].type(json, items_));
      case JsonKind::object: break;
      default: return Type::opaque("string");
    }
    std::vector<std::string> names(contents_.size());
    std::vector<Type> types(contents_.size());
    for (const auto& [name, position] : positions_) {
      names[position] = name;
      types[position] = contents_[position].type(json, present_);
    }
    return Type::record(std::move(names), std::move(types));
  }

  std::optional<std::size_t> first_;
  std::size_t present_ = 0;
  std::string problem_;
  bool has_floats_ = false;
  bool has_negatives_ = false;
  bool has_vast_ = false;
  std::optional<std::size_t> beyond_int64_;
  /// Of the items of lists, or of each field.
  std::vector<Survey> contents_;
  std::size_t items_ = 0;
  std::map<std::string, std::size_t> positions_;
};

template <class Number>
std::optional<Scalar> read_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(Scalar(number)) : std::nullopt;
}

}  // namespace

Scalar number_of(const JsonValues& json, std::size_t value) {
  const std::string_view text = json.text(value);
  if (json.kind(value) == JsonKind::boolean) return Scalar(text == "true");
  for (const auto read : {read_as<std::int64_t>, read_as<std::uint64_t>, read_as<double>}) {
    if (const auto number = read(text)) return *number;
  }
  // Out of range, it is zero or infinite.
  return Scalar(std::strtod(std::string(text).c_str(), nullptr));
}

Type infer_item_type(const JsonValues& json, std::size_t list) {
  Survey survey;
  survey.add(json, list);
  return survey.type(json, 1).content();
}

}  // namespace tracefuse::cli
