#include "value_text.h"

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <utility>

namespace tracefuse::cli {
namespace {

using Form = Type::Form;

constexpr std::int64_t most_short_items = 10;
constexpr std::int64_t items_at_each_end = 3;
constexpr std::size_t bytes_at_a_time = 1 << 16;

class ValueWriter {
 public:
  ValueWriter(const Array& array, const JsonValues& json, const Sink& sink, bool is_short)
      : json_(json), sink_(sink), is_short_(is_short) {
    for (const Buffer& part : array.parts()) {
      Buffer flat = part.is_contiguous() && !part.swapped ? part : detail::packed_copy(part);
      const std::int64_t count = flat.count() * (detail::is_complex(flat.dtype) ? 2 : 1);
      parts_.push_back(Buffer::borrow(flat.data, detail::component_dtype(flat.dtype), {count}));
      parts_.back().owner = flat.owner;
    }
  }

  /// The item at `position` of those that start at the part `part`.
  void write(const Type& type, std::size_t part, std::int64_t position, bool is_outermost = false) {
    switch (type.form()) {
      case Form::number: write_number(type.dtype(), parts_[part], position); break;
      case Form::opaque: write_opaque(detail::integer_at(parts_[part], position)); break;
      case Form::option:
        if (detail::item_at(parts_[part], position).as<bool>()) write(type.content(), part + 1, position);
        else text_ += "null";
        break;
      case Form::regular: {
        const std::int64_t size = type.size().constant_term();
        write_list(type.content(), part, position * size, size, is_outermost);
        break;
      }
      case Form::var: {
        const std::int64_t first = detail::integer_at(parts_[part], position);
        write_list(type.content(), part + 1, first, detail::integer_at(parts_[part], position + 1) - first, false);
        break;
      }
      case Form::record: write_record(type, part, position); break;
    }
    if (text_.size() > bytes_at_a_time) flush();
  }

  void end_line() { text_ += '\n'; }
  void flush() { sink_(std::exchange(text_, {})); }

  bool is_whole = true;

 private:
  void write_number(DType dtype, const Buffer& numbers, std::int64_t position) {
    if (!detail::is_complex(dtype)) text_ += json_number(detail::item_at(numbers, position));
    else
      text_ += fmt::format(R"({{"real": {}, "imag": {}}})", json_number(detail::item_at(numbers, 2 * position)),
                           json_number(detail::item_at(numbers, (2 * position) + 1)));
  }

  void write_list(const Type& item, std::size_t part, std::int64_t first, std::int64_t count, bool is_outermost) {
    const Form form = (item.form() == Form::option ? item.content() : item).form();
    const char* const comma = is_outermost && form != Form::number ? ",\n " : ", ";
    text_ += '[';
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) text_ += comma;
      if (is_short_ && count > most_short_items && i == items_at_each_end) {
        text_ += fmt::format("...{}", comma);
        i = count - items_at_each_end;
        is_whole = false;
      }
      write(item, part, first + i);
    }
    text_ += ']';
  }

  void write_record(const Type& type, std::size_t part, std::int64_t position) {
    const bool is_tuple = type.fields().empty() && !type.contents().empty();
    text_ += is_tuple ? '[' : '{';
    for (std::size_t i = 0; i < type.contents().size(); ++i) {
      text_ += std::string(i > 0 ? ", " : "") + (is_tuple ? "" : json_string(type.fields()[i]) + ": ");
      write(type.contents()[i], part, position);
      part += detail::count_parts(type.contents()[i]);
    }
    text_ += is_tuple ? ']' : '}';
  }

  void write_opaque(std::size_t value) {
    using Kind = JsonValues::Kind;
    const Kind kind = json_.kind(value);
    if (kind < Kind::list) {
      text_ += kind == Kind::string ? json_string(json_.text(value))
                                    : std::string(kind == Kind::null ? "null" : json_.text(value));
      return;
    }
    text_ += kind == Kind::list ? '[' : '{';
    for (const std::size_t child : json_.children(value)) {
      if (child > value + 1) text_ += ", ";
      if (kind == Kind::object) text_ += json_string(json_.text(child)) + ": ";
      write_opaque(kind == Kind::object ? child + 1 : child);
    }
    text_ += kind == Kind::list ? ']' : '}';
  }

  const JsonValues& json_;
  const Sink& sink_;
  bool is_short_;
  std::vector<Buffer> parts_;
  std::string text_;
};

bool write_all(const Array& array, const JsonValues& json, const Sink& sink, bool is_short) {
  ValueWriter writer(array, json, sink, is_short);
  writer.write(array.type(), 0, 0, true);
  writer.flush();
  return writer.is_whole;
}

}  // namespace

std::string json_number(const Scalar& number) {
  if (!detail::is_float(number.dtype())) return number.str();
  const auto value = number.as<double>();
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const std::string text = number.str();
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string json_string(std::string_view text) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(text.empty() ? "" : text.data(),
                                                            static_cast<rapidjson::SizeType>(text.size()));
  return {buffer.GetString(), buffer.GetSize()};
}

void write_json(const Array& array, const JsonValues& json, const Sink& sink) { write_all(array, json, sink, false); }
bool write_in_short(const Array& array, const JsonValues& json, const Sink& sink) {
  return write_all(array, json, sink, true);
}

void write_json_lines(const Array& array, const JsonValues& json, const Sink& sink) {
  ValueWriter writer(array, json, sink, false);
  for (std::int64_t row = 0; row < array.type().size().constant_term(); ++row) {
    writer.write(array.type().content(), 0, row);
    writer.end_line();
  }
  writer.flush();
}

}  // namespace tracefuse::cli
