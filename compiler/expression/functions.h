#pragma once

#include <functional>
#include <map>

#include "object.h"

namespace tracefuse::detail::expression {

/// The arguments of one call, by the names of their parameters.
struct Arguments {
  const TypeTracer& member;
  std::string function;
  std::map<std::string, Object, std::less<>> values{};

  Reading operator[](std::string_view parameter) const;
};

struct Function {
  /// As Python writes them. After `*` they need keywords, and `*name` collects the rest.
  std::string parameters;
  std::function<Object(const Arguments&)> apply;
  /// After `ak.`, if Awkward has them in another order.
  std::string awkward_parameters{};
};

using Functions = std::map<std::string, Function, std::less<>>;

/// Those that follow from the tracer's tables of ufuncs and reducers.
void add_tabled_functions(Functions& functions);
void add_numpy_functions(Functions& functions);
void add_awkward_functions(Functions& functions);

const Functions& all_functions();
/// Fails, with the nearest name, if there is none.
Callable function_named(const Syntax& name, Callable::Way way);
Callable method_named(const Syntax& name, const TypeTracer& self);

struct Keyword {
  const Syntax* name;
  Object value;
};

Object call(const TypeTracer& member, const Callable& callable, const Syntax& name, std::vector<Object> positional,
            const std::vector<Keyword>& keywords);

/// For a function that gives one array.
template <class Apply>
Function giving_array(std::string parameters, const Apply& apply) {
  return {std::move(parameters), [apply](const Arguments& arguments) { return Object{apply(arguments)}; }};
}

}  // namespace tracefuse::detail::expression
