#include <fmt/core.h>

#include "scanner.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {
namespace {

Size read_call(Scanner& scanner, const std::string& function) {
  if (function != "max" && function != "min") scanner.fail("a size may call only min and max");
  const Size left = read_size(scanner);
  scanner.expect(",");
  const Size right = read_size(scanner);
  scanner.expect(")");
  return function == "max" ? Size::max(left, right) : Size::min(left, right);
}

Size read_factor(Scanner& scanner) {
  const Scanner::Nested nested(scanner);
  if (scanner.accept("-")) return read_factor(scanner) * -1;
  if (scanner.accept("(")) {
    Size inner = read_size(scanner);
    scanner.expect(")");
    return inner;
  }
  if (scanner.peek_word().empty()) return scanner.integer();
  const std::string name = scanner.word();
  return scanner.accept("(") ? read_call(scanner, name) : Size::symbol(name);
}

Size read_product(Scanner& scanner) {
  Size result = read_factor(scanner);
  while (true) {
    if (scanner.accept("*")) result = result * read_factor(scanner);
    else if (scanner.accept("//")) result = Size::floor_divide(result, read_factor(scanner));
    else return result;
  }
}

// A parenthesis opens a size as well as a tuple; only a size is followed by `*`.
bool dimension_follows(Scanner ahead) {
  if (ahead.peek_word() == "var") return false;
  if (ahead.peek() >= '0' && ahead.peek() <= '9') return true;
  try {
    read_factor(ahead);
  } catch (const ValueError&) {
    return false;
  }
  return ahead.accept("*");
}

Type read_content(Scanner& scanner);

Type read_record(Scanner& scanner, std::string_view close, std::string name) {
  std::vector<std::string> fields;
  std::vector<Type> contents;
  scanner.list(close, [&] {
    Scanner ahead = scanner;
    const bool named =
        ahead.peek() == '"' || (!ahead.peek_word().empty() && !ahead.word().empty() && ahead.accept(":"));
    if (close == "}" || (close == "]" && named)) {
      fields.push_back(scanner.name());
      scanner.expect(":");
    }
    contents.push_back(read_content(scanner));
  });
  try {
    return Type::record(std::move(fields), std::move(contents), std::move(name));
  } catch (const ValueError& error) {
    scanner.fail(error.what());
  }
}

Type read_content(Scanner& scanner) {
  const Scanner::Nested nested(scanner);
  if (dimension_follows(scanner)) {
    const Size size = read_dimension(scanner);
    return Type::regular(size, read_content(scanner));
  }
  if (scanner.accept_word("var")) {
    scanner.expect("*");
    return Type::var(read_content(scanner));
  }
  if (scanner.accept("?")) return Type::option(read_content(scanner));
  if (scanner.accept("{")) return read_record(scanner, "}", "");
  if (scanner.accept("(")) return read_record(scanner, ")", "");
  if (scanner.peek() != '"' && scanner.peek_word().empty()) scanner.fail("expected a dimension, a dtype or a record");

  const bool quoted = scanner.peek() == '"';
  const Scanner at_name = scanner;
  const std::string name = scanner.name();
  if (!quoted && (name == "option" || name == "opaque")) {
    scanner.expect("[");
    Type type = name == "option" ? Type::option(read_content(scanner)) : Type::opaque(scanner.string());
    scanner.expect("]");
    return type;
  }
  if (const auto dtype = parse_dtype(name); dtype && !quoted) return *dtype;
  if (scanner.accept("[")) return read_record(scanner, "]", name);
  if (name == "string" || name == "bytes") return Type::opaque(name);
  at_name.fail(fmt::format(
      "'{}' is not a dtype; use bool, int8 to int64, uint8 to uint64, float16 to float64, complex64 or complex128",
      name));
}

Type read_marked(Scanner& scanner) {
  if (scanner.accept_word("awkward")) return read_content(scanner).with_kind(Kind::awkward);
  if (scanner.accept_word("python")) {
    const Type type = read_content(scanner);
    if (type.form() != Type::Form::number) scanner.fail("only a single number can be marked python");
    return type.with_kind(Kind::python);
  }
  return read_content(scanner);
}

}  // namespace

Size read_size(Scanner& scanner) {
  Size result = read_product(scanner);
  while (true) {
    if (scanner.accept("+")) result = result + read_product(scanner);
    else if (scanner.accept("-")) result = result - read_product(scanner);
    else return result;
  }
}

Size read_dimension(Scanner& scanner) {
  Size size = read_factor(scanner);
  if (size.constant().value_or(0) < 0) scanner.fail("a dimension cannot be negative");
  scanner.expect("*");
  return size;
}

Type read_type(Scanner& scanner) {
  const Type type = read_marked(scanner);
  return scanner.accept_word("on") ? type.on(read_device(scanner)) : type;
}

}  // namespace tracefuse::detail
