#include "operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "tracefuse/elementwise.h"
#include "tracefuse/ir/suggest.h"
#include "tracefuse/linalg.h"
#include "tracefuse/structure.h"

namespace tracefuse::detail::expression {
namespace {

TypeTracer array_of(const TypeTracer& member, const Object& object) {
  return Reading(member, object, "an operand").array();
}

int base_of(std::string_view digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  switch (std::tolower(static_cast<unsigned char>(digits[1]))) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
  }
}

std::optional<Size> as_size(const Object& object) {
  if (const auto* size = object.as<Size>()) return *size;
  const auto* number = object.as<Scalar>();
  return number != nullptr && number->dtype() == DType::int64 ? std::optional<Size>(number->as<std::int64_t>())
                                                              : std::nullopt;
}

// Sizes stay symbolic where they can, so that one program serves every length.
std::optional<Size> of_sizes(const std::string& name, const std::vector<Object>& operands) {
  const auto a = as_size(operands.front());
  const auto b = as_size(operands.back());
  if (!a || !b || (a->constant() && b->constant())) return std::nullopt;
  if (name == "negative") return 0 - *a;
  if (name == "add") return *a + *b;
  if (name == "subtract") return *a - *b;
  if (name == "multiply") return *a * *b;
  return name == "floor_divide" && b->constant() > 0 ? std::optional(Size::floor_divide(*a, *b)) : std::nullopt;
}

TypeTracer of_python_numbers(const std::string& name, const std::vector<TypeTracer>& numbers,
                             std::optional<DType> dtype = {}) {
  const bool keeps_booleans = name.starts_with("bitwise");
  std::vector<Operand> operands;
  for (const TypeTracer& each : numbers) {
    const auto wanted = each.dtype() == DType::bool_ && !keeps_booleans ? dtype.value_or(DType::int64) : dtype;
    operands.emplace_back(wanted ? as_python_scalar(astype(each, *wanted)) : each);
  }
  return as_python_scalar(ufunc(name, operands));
}

// Where 64 bits would give another answer than Python's numbers do, it refuses.
Scalar of_literals(const Syntax& operation, const std::vector<TypeTracer>& numbers) {
  const std::string& name = operation.text;
  const auto first = example_value(numbers.front()).as<double>();
  const auto last = example_value(numbers.back()).as<double>();
  const bool divides = name == "divide" || name == "floor_divide" || name == "remainder";
  if ((divides && last == 0) || (name == "power" && first == 0 && last < 0))
    fail(ErrorKind::value, operation.extent, "this divides by zero");
  if (name == "power" && first < 0 && last != std::trunc(last))
    fail(ErrorKind::value, operation.extent, "this power of a negative number is not real; add 0j to it");
  const auto in_floats = [&] { return example_value(of_python_numbers(name, numbers, DType::float64)); };
  if (name == "power" && last < 0) return in_floats();
  const Scalar result = example_value(of_python_numbers(name, numbers));
  const bool can_grow =
      name == "add" || name == "subtract" || name == "multiply" || name == "power" || name == "negative";
  if (is_integer(result.dtype()) && (can_grow || name == "left_shift")) {
    const double rough = can_grow ? in_floats().as<double>() : first * std::exp2(last);
    if (std::abs(rough - result.as<double>()) > 0x1p32)
      fail(ErrorKind::overflow, operation.extent, "this integer does not fit 64 bits; write it as a float");
  }
  return result;
}

void check_field(const TypeTracer& array, const std::string& name, Extent extent,
                 std::vector<std::string> others = {}) {
  const std::vector<std::string> fields = array.fields();
  if (std::ranges::count(fields, name) > 0) return;
  others.insert(others.begin(), fields.begin(), fields.end());
  std::string hint = suggestion(name, others);
  if (hint.empty() && !fields.empty()) hint = fmt::format("; its fields are {}", fmt::join(fields, ", "));
  fail(ErrorKind::index, extent,
       fmt::format("{} has no field '{}'{}", fields.empty() ? array.type().str() : "the array", name, hint));
}

Key key_of(const Reading& key) {
  const Object& object = key.object();
  if (key.is_none()) return new_axis;
  if (object.as<Ellipsis>() != nullptr) return ellipsis;
  if (const auto* slice = object.as<Slice>()) return *slice;
  if (const auto* field = object.as<std::string>()) return *field;
  if (const auto* array = object.as<TypeTracer>(); array != nullptr && array->kind() != Kind::python) return *array;
  const auto* list = object.as<Sequence>();
  if (list == nullptr) return key.size();
  if (list->items->empty()) return astype(key.array(), DType::int64);
  return list->items->front().as<std::string>() != nullptr ? Key(Fields{key.texts()}) : Key(key.array());
}

Object item_of(const TypeTracer& member, const Sequence& list, const Object& key) {
  const Reading reading(member, key, "the key");
  if (list.kind == Sequence::Kind::dict) return (*list.items)[reading.choice(list.names)];
  const auto count = static_cast<int>(list.items->size());
  if (const auto* slice = key.as<Slice>()) {
    const auto bound = [&](const std::optional<Size>& size, std::int64_t otherwise) {
      if (slice->step != 1 || (size && !size->constant())) reading.refuse("a range of numbers with no step");
      const std::int64_t at = size ? size->constant_term() : otherwise;
      return list.items->begin() + std::clamp<std::int64_t>(at < 0 ? at + count : at, 0, count);
    };
    return sequence(list.kind, {bound(slice->start, 0), std::max(bound(slice->start, 0), bound(slice->stop, count))},
                    key.extent);
  }
  const int position = reading.integer();
  if (position < -count || position >= count)
    fail(ErrorKind::index, key.extent, fmt::format("there is no item {} among {}", position, count));
  return (*list.items)[position < 0 ? position + count : position];
}

}  // namespace

Object number_from(const TypeTracer& member, const Syntax& literal) {
  std::string text = literal.text;
  std::erase(text, '_');
  const int base = base_of(text);
  const bool is_imaginary = text.ends_with('j');
  const char* const end = text.data() + text.size() - (is_imaginary ? 1 : 0);
  std::uint64_t whole = 0;
  if (const auto read = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, whole, base);
      read.ptr == end && !is_imaginary && read.ec != std::errc::invalid_argument) {
    if (read.ec != std::errc())
      fail(ErrorKind::overflow, literal.extent, "this integer does not fit 64 bits; write it as a float");
    return {std::in_range<std::int64_t>(whole) ? Scalar(static_cast<std::int64_t>(whole)) : Scalar(whole)};
  }
  double real = 0;
  const auto read = std::from_chars(text.data(), end, real);
  if (read.ptr != end) fail(ErrorKind::value, literal.extent, fmt::format("'{}' is not a number", literal.text));
  if (read.ec != std::errc()) fail(ErrorKind::overflow, literal.extent, "this number is out of the range of float64");
  if (!is_imaginary) return {Scalar(real)};
  return {as_python_scalar(complex(array_of(member, {Scalar(0.0)}), real))};
}

Object operate(const TypeTracer& member, const Syntax& operation, const std::vector<Object>& operands) {
  const std::string& name = operation.text;
  if (const auto size = of_sizes(name, operands)) return size_object(*size);
  const auto count = [&]<class T>() {
    return std::ranges::count_if(operands, [](const Object& each) { return each.as<T>() != nullptr; });
  };
  const auto has_dimensions = [](const Object& each) {
    return each.as<TypeTracer>() != nullptr && each.as<TypeTracer>()->kind() != Kind::python;
  };
  if (count.operator()<Sequence>() > 0 && std::ranges::none_of(operands, has_dimensions))
    fail(ErrorKind::type, operation.extent, "lists have no arithmetic of their own; write array([...])");
  if (name == "matmul")
    return {
        matmul(Reading(member, operands[0], "an operand").dense(), Reading(member, operands[1], "an operand").dense())};
  std::vector<TypeTracer> arrays;
  arrays.reserve(operands.size());
  for (const Object& each : operands) arrays.push_back(array_of(member, each));
  if (count.operator()<Scalar>() == std::ssize(operands)) return {of_literals(operation, arrays)};
  if (std::ranges::none_of(operands, has_dimensions)) return {of_python_numbers(name, arrays)};
  // NumPy's operator takes this short cut, which gives booleans another dtype.
  const auto* exponent = operands.back().as<Scalar>();
  if (name == "power" && exponent != nullptr && *exponent == Scalar(std::int64_t{2}) &&
      arrays[0].kind() == Kind::numpy && arrays[0].ndim() > 0)
    return {square(arrays[0])};
  return {ufunc(name, {arrays.begin(), arrays.end()})};
}

std::optional<Object> call_built_in(const TypeTracer& member, const Syntax& name,
                                    const std::vector<Object>& arguments) {
  if (name.text == "abs" && arguments.size() == 1)
    return operate(member, {.extent = name.extent, .text = "absolute"}, arguments);
  if (name.text == "pow" && arguments.size() == 2)
    return operate(member, {.extent = name.extent, .text = "power"}, arguments);
  const bool converts = name.text == "int" || name.text == "float";
  if (arguments.empty() || arguments.size() > (name.text == "round" ? 2 : 1) || (!converts && name.text != "round"))
    return std::nullopt;
  const Reading given(member, arguments[0], name.text + ": x");
  if (!given.is_single()) return std::nullopt;
  if (arguments.size() == 2) {
    if (given.array().kind() != Kind::python) return std::nullopt;
    return Object{as_python_scalar(round(given.array(), Reading(member, arguments[1], "round: decimals").integer()))};
  }
  const TypeTracer number = name.text == "round" ? round(given.dense()) : given.dense();
  return Object{as_python_scalar(astype(number, name.text == "float" ? DType::float64 : DType::int64))};
}

Object attribute_of(const TypeTracer& array, const Syntax& attribute) {
  const std::string& name = attribute.text;
  if (std::ranges::count(array.fields(), name) > 0) return {array[name]};
  const auto dense = [&] { return array.kind() == Kind::awkward ? to_numpy(array) : array; };
  if (name == "T") return {transpose(dense())};
  if (name == "real") return {real(array)};
  if (name == "imag") return {imag(array)};
  if (name == "dtype") return {array.dtype()};
  if (name == "ndim") return size_object(array.ndim());
  if (name == "size") return size_object(product(dense().shape()));
  if (name != "shape")
    check_field(array, name, attribute.extent, {"T", "real", "imag", "dtype", "ndim", "size", "shape"});
  const Shape shape = dense().shape();
  std::vector<Object> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), size_object);
  return sequence(Sequence::Kind::tuple, std::move(sizes), attribute.extent);
}

Object subscript(const TypeTracer& member, const Object& of, const Object& key) {
  if (const auto* list = of.as<Sequence>()) return item_of(member, *list, key);
  const TypeTracer array = Reading(member, of, "what is indexed").array();
  if (const auto* field = key.as<std::string>()) check_field(array, *field, key.extent);
  const Reading whole(member, key, "the subscript");
  const auto* tuple = key.as<Sequence>();
  std::vector<Key> keys;
  for (const Reading& each :
       tuple != nullptr && tuple->kind == Sequence::Kind::tuple ? whole.items() : std::vector{whole})
    keys.push_back(key_of(each));
  return {array.index(keys)};
}

Slice slice_of(const TypeTracer& member, const Object& start, const Object& stop, const Object& step) {
  const auto bound = [&](const Object& object) {
    return Reading(member, object, "a slice's bound").optional(&Reading::size);
  };
  return {bound(start), bound(stop), Reading(member, step, "a slice's step").optional(&Reading::integer).value_or(1)};
}

}  // namespace tracefuse::detail::expression
