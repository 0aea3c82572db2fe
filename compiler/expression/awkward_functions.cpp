// Awkward's signatures, mapped to the tracer's functions.

#include <algorithm>
#include <numeric>

#include "functions.h"
#include "tracefuse/missing.h"
#include "tracefuse/structure.h"

namespace tracefuse::detail::expression {
namespace {

using A = const Arguments&;

TypeTracer x_of(A a) { return as_awkward(a["x"].array()); }
int axis_of(A a) { return a["axis"].integer(); }
std::optional<int> optional_axis(A a) { return a["axis"].optional(&Reading::integer); }
std::string record_name(A a) { return a["with_name"].optional(&Reading::text).value_or(""); }

// For a function of one array and an axis.
Function along(const std::string& fallback, TypeTracer (*function)(const Operand&, int)) {
  return giving_array("x, axis=" + fallback, [function](A a) { return function(x_of(a), axis_of(a)); });
}

Function along(const std::string& fallback, TypeTracer (*function)(const Operand&, std::optional<int>)) {
  return giving_array("x, axis=" + fallback, [function](A a) { return function(x_of(a), optional_axis(a)); });
}

Function combining(decltype(combinations)* function) {
  return giving_array("x, n, *, replacement=False, axis=1, fields=None, with_name=None", [function](A a) {
    return function(x_of(a), a["n"].integer(),
                    {a["replacement"].flag(), axis_of(a), a["fields"].texts(), record_name(a)});
  });
}

std::vector<int> nested_of(A a) {
  const Reading nested = a["nested"];
  std::vector<int> positions;
  if (nested.object().as<Sequence>() == nullptr) {
    positions.resize(!nested.is_none() && nested.flag() ? a["arrays"].arrays().size() - 1 : 0);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  const std::vector<std::string> keys = a["arrays"].keys();
  for (const Reading& each : nested.items())
    positions.push_back(keys.empty() ? each.integer() : static_cast<int>(each.choice(keys)));
  return positions;
}

Function multiplying(decltype(cartesian)* function) {
  return giving_array("arrays, axis=1, *, nested=None, with_name=None", [function](A a) {
    return function(a["arrays"].arrays(), {axis_of(a), nested_of(a), a["arrays"].keys(), record_name(a)});
  });
}

TypeTracer unflattened(A a) {
  return a["counts"].is_single() ? unflatten(x_of(a), a["counts"].size(), axis_of(a))
                                 : unflatten(x_of(a), as_awkward(a["counts"].array()), axis_of(a));
}

}  // namespace

void add_awkward_functions(Functions& f) {
  f["num"] = along("1", num);
  f["local_index"] = along("-1", local_index);
  f["flatten"] = along("1", flatten);
  f["to_regular"] = along("1", to_regular);
  f["from_regular"] = along("1", from_regular);
  f["unflatten"] = giving_array("x, counts, axis=0", unflattened);
  f["run_lengths"] = giving_array("x", [](A a) { return run_lengths(x_of(a)); });
  f["to_numpy"] = giving_array("x", [](A a) { return a["x"].dense(); });
  f["from_numpy"] = giving_array("x", x_of);
  f["softmax"] = giving_array("x, axis=-1", [](A a) { return softmax(x_of(a), axis_of(a)); });

  f["zip"] = giving_array("arrays, depth_limit=None, *, with_name=None", [](A a) {
    return zip(a["arrays"].arrays(),
               {a["arrays"].keys(), a["depth_limit"].optional(&Reading::integer), record_name(a)});
  });
  f["unzip"] = {"x", [](A a) { return tuple_of(unzip(x_of(a))); }};
  f["with_field"] = giving_array("x, what, where=None",
                                 [](A a) { return with_field(x_of(a), a["what"].array(), a["where"].texts()); });
  f["without_field"] = giving_array("x, where", [](A a) { return without_field(x_of(a), a["where"].texts()); });
  f["with_name"] =
      giving_array("x, name", [](A a) { return with_name(x_of(a), a["name"].optional(&Reading::text).value_or("")); });
  f["combinations"] = combining(combinations);
  f["argcombinations"] = combining(argcombinations);
  f["cartesian"] = multiplying(cartesian);
  f["argcartesian"] = multiplying(argcartesian);

  f["is_none"] = along("0", is_none);
  f["drop_none"] = along("None", drop_none);
  f["firsts"] = along("1", firsts);
  f["singletons"] = along("0", singletons);
  f["nan_to_none"] = giving_array("x", [](A a) { return nan_to_none(x_of(a)); });
  f["mask"] = giving_array("x, mask, *, valid_when=True",
                           [](A a) { return mask(x_of(a), as_awkward(a["mask"].array()), a["valid_when"].flag()); });
  f["fill_none"] =
      giving_array("x, value, axis=-1", [](A a) { return fill_none(x_of(a), a["value"].array(), optional_axis(a)); });
  f["pad_none"] = giving_array("x, target, axis=1, *, clip=False",
                               [](A a) { return pad_none(x_of(a), a["target"].size(), axis_of(a), a["clip"].flag()); });
}

}  // namespace tracefuse::detail::expression
