// Finds a function by its name, and binds a call's arguments to its parameters as Python does.

#include "functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "tracefuse/ir/suggest.h"
#include "tracefuse/structure.h"

namespace tracefuse::detail::expression {
namespace {

using Way = Callable::Way;

constexpr std::array<std::pair<const char*, const char*>, 21> other_names{
    {{"abs", "absolute"},       {"acos", "arccos"},        {"acosh", "arccosh"},
     {"amax", "max"},           {"amin", "min"},           {"around", "round"},
     {"asarray", "array"},      {"asin", "arcsin"},        {"asinh", "arcsinh"},
     {"atan", "arctan"},        {"atan2", "arctan2"},      {"atanh", "arctanh"},
     {"bitwise_not", "invert"}, {"concat", "concatenate"}, {"conj", "conjugate"},
     {"degrees", "rad2deg"},    {"mod", "remainder"},      {"pow", "power"},
     {"radians", "deg2rad"},    {"true_divide", "divide"}, {"values_astype", "astype"}}};

// Not `sort`, which as NumPy's method works in place.
const std::vector<std::string>& method_names() {
  static const std::vector<std::string> names{
      "all",    "any",      "argmax", "argmin",  "argsort", "astype", "clip",  "conj",      "copy", "cumprod",
      "cumsum", "diagonal", "dot",    "flatten", "max",     "mean",   "min",   "nonzero",   "prod", "ravel",
      "repeat", "reshape",  "round",  "std",     "sum",     "take",   "trace", "transpose", "var"};
  return names;
}

struct Parameter {
  std::string name;
  std::optional<Object> fallback{};
  bool needs_keyword = false;
  bool collects = false;
};

Object fallback_from(std::string_view text) {
  if (text == "None") return {None()};
  if (text == "True" || text == "False") return {Scalar(text == "True")};
  if (text.starts_with('\'')) return {std::string(text.substr(1, text.size() - 2))};
  return {
      Scalar::parse(text.find_first_of(".e") != std::string_view::npos ? DType::float64 : DType::int64, text).value()};
}

std::vector<Parameter> parameters_of(std::string_view list) {
  std::vector<Parameter> parameters;
  bool needs_keyword = false;
  for (const auto piece : std::views::split(list, std::string_view(", "))) {
    const std::string_view text(piece.begin(), piece.end());
    const std::size_t equals = text.find('=');
    if (text.starts_with('*') && text != "*")
      parameters.push_back({.name = std::string(text.substr(1)), .collects = true});
    else if (text != "*")
      parameters.push_back({.name = std::string(text.substr(0, equals)), .needs_keyword = needs_keyword});
    if (equals != std::string_view::npos) parameters.back().fallback = fallback_from(text.substr(equals + 1));
    needs_keyword = needs_keyword || text.starts_with('*');
  }
  return parameters;
}

Object under_awkwards_rules(Object object) {
  if (const auto* array = object.as<TypeTracer>(); array != nullptr && array->ndim() > 0)
    return {as_awkward(*array), object.extent};
  const auto* list = object.as<Sequence>();
  if (list == nullptr) return object;
  std::vector<Object> items(list->items->size());
  std::ranges::transform(*list->items, items.begin(), under_awkwards_rules);
  return sequence(list->kind, std::move(items), object.extent, list->names);
}

// `x.reshape(2, 3)` stands for `reshape(x, (2, 3))`.
void add_self(const Callable& method, const Syntax& name, std::vector<Object>& positional) {
  if ((name.text == "reshape" || name.text == "transpose") && positional.size() > 1)
    positional = {sequence(Sequence::Kind::tuple, positional, name.extent)};
  positional.insert(positional.begin(), {method.self.value(), name.extent});
}

}  // namespace

Reading Arguments::operator[](std::string_view parameter) const {
  const auto found = values.find(parameter);
  ensure(found != values.end(), "a function reads only its own parameters");
  return {member, found->second, fmt::format("{}: {}", function, parameter)};
}

const Functions& all_functions() {
  static const Functions functions = [] {
    Functions all;
    add_tabled_functions(all);
    add_numpy_functions(all);
    add_awkward_functions(all);
    for (const auto& [other, name] : other_names) all.emplace(other, all.at(name));
    return all;
  }();
  return functions;
}

Callable function_named(const Syntax& name, Way way) {
  if (const auto found = all_functions().find(name.text); found != all_functions().end()) return {&found->second, way};
  const auto names = std::views::keys(all_functions());
  fail(ErrorKind::value, name.extent,
       fmt::format("no function is named '{}'{}", name.text, suggestion(name.text, {names.begin(), names.end()})));
}

Callable method_named(const Syntax& name, const TypeTracer& self) {
  if (std::ranges::count(method_names(), name.text) > 0)
    return {&all_functions().at(name.text == "flatten" ? "ravel" : name.text), Way::method, self};
  const std::string hint = all_functions().contains(name.text) ? fmt::format("; write {}(x)", name.text)
                                                               : suggestion(name.text, method_names());
  fail(ErrorKind::value, name.extent, fmt::format("arrays have no method '{}'{}", name.text, hint));
}

Object call(const TypeTracer& member, const Callable& callable, const Syntax& name, std::vector<Object> positional,
            const std::vector<Keyword>& keywords) {
  if (callable.way == Way::method) add_self(callable, name, positional);
  // Python's own `max(x, 0)` and NumPy's mean different things, and neither is what most formulas mean by it.
  if (callable.way == Way::plain && (name.text == "max" || name.text == "min") && positional.size() > 1)
    fail(ErrorKind::type, name.extent,
         fmt::format("{0}(a, b) is ambiguous; write {0}imum(a, b), or {0}(a, axis=b)", name.text));
  const Function& function = *callable.function;
  const std::string& signature = callable.way == Way::awkward && !function.awkward_parameters.empty()
                                     ? function.awkward_parameters
                                     : function.parameters;
  const auto refuse = [&](Extent extent, const std::string& problem, const std::string& hint = {}) {
    fail(ErrorKind::type, extent,
         name.text + " " + problem + (hint.empty() ? fmt::format("; it is {}({})", name.text, signature) : hint));
  };

  const std::vector<Parameter> parameters = parameters_of(signature);
  Arguments arguments{member, name.text};
  std::vector<std::string> names;
  auto next = positional.begin();
  for (const Parameter& each : parameters) {
    if (each.collects)
      arguments.values[each.name] =
          sequence(Sequence::Kind::tuple, {std::exchange(next, positional.end()), positional.end()}, name.extent);
    else if (next != positional.end() && !each.needs_keyword) arguments.values[each.name] = *next++;
    if (!each.collects) names.push_back(each.name);
  }
  if (next != positional.end()) refuse(next->extent, "has too many arguments");
  for (const auto& [keyword, value] : keywords) {
    if (std::ranges::count(names, keyword->text) == 0)
      refuse(keyword->extent, fmt::format("has no parameter '{}'", keyword->text), suggestion(keyword->text, names));
    if (!arguments.values.emplace(keyword->text, value).second)
      refuse(keyword->extent, fmt::format("is given '{}' twice", keyword->text));
  }
  for (const Parameter& each : parameters) {
    if (!each.fallback && !arguments.values.contains(each.name))
      refuse(name.extent, fmt::format("needs '{}'", each.name));
    if (each.fallback) arguments.values.try_emplace(each.name, Object{each.fallback->value, name.extent});
  }
  if (callable.way == Way::awkward) {
    for (auto& [parameter, value] : arguments.values) value = under_awkwards_rules(std::move(value));
  }
  return function.apply(arguments);
}

}  // namespace tracefuse::detail::expression
