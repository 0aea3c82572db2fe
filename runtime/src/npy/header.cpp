// The header of an `.npy` file is a Python literal, which is parsed and never run.

#include "header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <ranges>
#include <set>
#include <utility>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/limits.h"
#include "tracefuse/runtime/npy.h"

namespace tracefuse::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::int64_t longest_header = std::int64_t{16} << 20U;
constexpr int deepest_fields = 32;

char kind_of(DType dtype) {
  if (dtype == DType::bool_) return 'b';
  if (is_integer(dtype)) return is_signed(dtype) ? 'i' : 'u';
  return is_complex(dtype) ? 'c' : 'f';
}

std::string_view without_order(std::string_view code) { return code.substr(code.find_first_of("<>|=") == 0 ? 1 : 0); }

void append_as_utf8(std::string& text, std::uint32_t code) {
  const unsigned more = static_cast<unsigned>(code >= 0x80) + static_cast<unsigned>(code >= 0x800) +
                        static_cast<unsigned>(code >= 0x10000);
  text += static_cast<char>((more == 0 ? 0 : 0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned left = more; left-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * left)) & 0x3FU));
}

class Parser {
 public:
  Parser(const Bytes& bytes, std::string_view text) : bytes_(bytes), rest_(text) {}

  void parse(NpyHeader& header) {
    std::set<std::string> keys;
    sequence('{', '}', [&] {
      const std::string key = *keys.insert(string()).first;
      expect(':');
      if (key == "descr") header.item = item(0);
      else if (key == "shape") header.shape = shape();
      else if (key == "fortran_order") header.is_column_major = boolean();
      else refuse(fmt::format("the key '{}' is unknown", key));
    });
    if (keys.size() != 3) refuse("it lacks one of descr, fortran_order and shape");
    if (next() != '\0') refuse("text follows its end");
  }

  /// The bytes of an array of items.
  [[nodiscard]] std::int64_t times(std::int64_t bytes, const std::vector<std::int64_t>& shape) const {
    // Strides must fit even where a size is zero.
    for (const std::int64_t size : shape) {
      if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes)) refuse("its shape is too large");
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const { bytes_.refuse("its header is damaged: " + problem); }

  char next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool accept(std::string_view word) {
    if (next() == '\0' || !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(char symbol) {
    if (!accept({&symbol, 1})) refuse(fmt::format("a '{}' is missing", symbol));
  }

  template <class Element>
  void sequence(char opening, char closing, Element element) {
    expect(opening);
    while (next() != closing) {
      element();
      if (!accept(",")) break;
    }
    expect(closing);
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("fortran_order is neither True nor False");
    return false;
  }

  std::string string() {
    accept("u");
    const char quote = next();
    if (quote != '\'' && quote != '"') refuse("a string is missing");
    std::string text;
    take(1);
    for (char each = take(1)[0]; each != quote; each = take(1)[0]) {
      if (each == '\\') append_as_utf8(text, escaped());
      else text += each;
    }
    return text;
  }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) refuse("a string does not end");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  // Those that Python's `repr` writes.
  std::uint32_t escaped() {
    const char letter = take(1)[0];
    if (const auto plain = std::string_view(R"(\'"nrt)").find(letter); plain != std::string_view::npos)
      return "\\'\"\n\r\t"[plain];
    const auto width = std::string_view("xuU").find(letter);
    const std::string_view digits = take(width == std::string_view::npos ? 0 : 2U << width);
    std::uint32_t code = 0;
    if (digits.empty() || std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end() ||
        code > 0x10FFFF)
      refuse("a string has an unknown escape");
    return code;
  }

  std::int64_t size() {
    std::int64_t value = -1;
    next();
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc() || value < 0) refuse("a size is not a whole number from 0 to 2**63");
    rest_.remove_prefix(end - rest_.begin());
    accept("L");  // as Python 2 wrote them
    return value;
  }

  std::vector<std::int64_t> shape() {
    std::vector<std::int64_t> sizes;
    sequence('(', ')', [&] { sizes.push_back(size()); });
    if (sizes.size() > highest_rank) refuse(fmt::format("it has more than {} dimensions", highest_rank));
    return sizes;
  }

  [[nodiscard]] NpyItem plain_item(const std::string& code) const {
    const std::string_view type = without_order(code);
    if (type.starts_with('O')) {
      throw UnsupportedError(bytes_.name() +
                             ": it holds pickled Python objects, which could run any code; save it with a dtype of "
                             "numbers");
    }
    std::int32_t count = -1;
    if (type.size() > 1) std::from_chars(type.begin() + 1, type.end(), count);
    if (count < 0 || std::string_view("biufcmMSUVa").find(type[0]) == std::string_view::npos)
      refuse("its dtype is unknown");
    return {.code = code, .bytes = std::int64_t{count} * (type[0] == 'U' ? 4 : 1)};
  }

  NpyItem item(int depth) {
    if (next() != '[') return plain_item(string());
    if (depth == deepest_fields) refuse("its fields nest too deeply");
    NpyItem structure;
    sequence('[', ']', [&] {
      expect('(');
      std::string name;
      if (next() == '(') sequence('(', ')', [&] { name = string(); });  // a title comes first
      else name = string();
      expect(',');
      NpyItem& field = structure.fields.emplace_back(item(depth + 1));
      if (accept(",") && next() != ')') field.shape = shape();
      accept(",");
      expect(')');
      field.name = std::move(name);
      field.offset = structure.bytes;
      if (__builtin_add_overflow(structure.bytes, times(field.bytes, field.shape), &structure.bytes))
        refuse("its items are too large");
    });
    return structure;
  }

  const Bytes& bytes_;
  std::string_view rest_;
};

std::string from_latin1(std::string_view text) {
  std::string result;
  for (const unsigned char each : text) append_as_utf8(result, each);
  return result;
}

}  // namespace

std::optional<DType> NpyItem::dtype() const {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (without_order(code) == fmt::format("{}{}", kind_of(dtype), item_size(dtype))) return dtype;
  }
  return std::nullopt;
}

bool NpyItem::is_swapped() const { return bytes > 1 && code.starts_with(native_order == '<' ? '>' : '<'); }

NpyHeader read_header(const Bytes& bytes) {
  const auto reader = bytes.open();
  std::int64_t position = 0;
  const auto take = [&](std::int64_t count) {
    if (count > bytes.size() - position) bytes.refuse("it ends inside its header");
    std::string text(count, '\0');
    reader->read(text.data(), std::exchange(position, position + count), count);
    return text;
  };
  if (bytes.size() == 0) bytes.refuse("it is empty");
  const std::string first = take(std::min(bytes.size(), std::ssize(magic)));
  if (first.starts_with("PK")) bytes.refuse("it is an .npz archive; name one of its arrays");
  if (first.starts_with('\x80')) bytes.refuse("it is a pickle, which could run any code; save it with numpy.save");
  if (!magic.starts_with(first)) bytes.refuse("it is not an .npy file, which would start with \\x93NUMPY");
  const std::string version = take(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    bytes.refuse(fmt::format("its format, {}.{}, is not 1.0, 2.0 or 3.0", +version[0], +version[1]));
  std::int64_t length = 0;
  const std::string digits = take(version[0] == 1 ? 2 : 4);
  for (const auto& digit : std::views::reverse(digits)) length = (length * 256) + static_cast<unsigned char>(digit);
  if (length > longest_header) bytes.refuse(fmt::format("its header claims to take {} bytes", length));

  NpyHeader header{version[0] == 3 ? take(length) : from_latin1(take(length))};
  header.start = position;
  Parser parser(bytes, header.text);
  parser.parse(header);
  if (const std::int64_t needed = parser.times(header.item.bytes, header.shape); needed > bytes.size() - position) {
    bytes.refuse(fmt::format("it is cut short: the shape ({}) takes {} bytes, and {} follow the header",
                             fmt::join(header.shape, ", "), needed, bytes.size() - position));
  }
  return header;
}

std::string npy_header_for(DType dtype, const std::vector<std::int64_t>& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t preamble = magic.size() + 4;
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 item_size(dtype) == 1 ? '|' : native_order, kind_of(dtype), item_size(dtype),
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - ((preamble + text.size()) % alignment), ' ') += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                               static_cast<char>(text.size() / 256)};
  return std::string(magic).append(version_and_length.data(), version_and_length.size()) + text;
}

}  // namespace tracefuse::detail
