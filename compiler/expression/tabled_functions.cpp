#include "../trace/reducer_names.h"
#include "../trace/ufuncs.h"
#include "functions.h"
#include "tracefuse/elementwise.h"

namespace tracefuse::detail::expression {
namespace {

TypeTracer apply_reducer(const std::string& name, const Arguments& a) {
  const TypeTracer x = a["x"].array();
  ReduceOptions options{.keepdims = a["keepdims"].flag(), .mask_identity = a["mask_identity"].optional(&Reading::flag)};
  const auto given = [&](const char* parameter) { return a.values.contains(parameter) && !a[parameter].is_none(); };
  if (given("ddof")) options.ddof = a["ddof"].number().as<double>();
  if (given("dtype")) options.dtype = a["dtype"].dtype();
  if (given("weight")) options.weight = a["weight"].array();
  if (given("initial")) options.initial = a["initial"].number();
  if (given("where")) options.where = a["where"].array();
  if (name == "nanmean" || name == "nanvar" || name == "nanstd")
    options.mask_identity = options.mask_identity.value_or(true);
  return reduce(name, x, a["axis"].axes(), options);
}

Function reducer(const std::string& prefix, std::string_view name) {
  const bool spreads = name == "var" || name == "std";
  const bool averages = spreads || name == "mean";
  std::string keywords = "*, keepdims=False, mask_identity=None";
  if (averages || name == "sum" || name == "prod") keywords += ", dtype=None, where=None";
  if (name == "min" || name == "max") keywords += ", initial=None, where=None";
  const std::string weights = std::string(averages ? ", weight=None" : "") + (spreads ? ", ddof=0" : "");
  Function function =
      giving_array("x, axis=None, " + keywords + weights,
                   [full = prefix + std::string(name)](const Arguments& a) { return apply_reducer(full, a); });
  function.awkward_parameters = "x" + weights + ", axis=None, " + keywords;
  return function;
}

}  // namespace

void add_tabled_functions(Functions& functions) {
  for (const Ufunc& each : ufuncs()) {
    functions.emplace(each.name, giving_array(each.arity == 1 ? "x" : "x, y", [&each](const Arguments& a) {
                        std::vector<Operand> operands{a["x"].array()};
                        if (each.arity == 2) operands.emplace_back(a["y"].array());
                        return ufunc(each.name, operands);
                      }));
  }
  for (const std::string_view name : reducer_names()) functions.emplace(name, reducer("", name));
  for (const char* name : {"sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "std"})
    functions.emplace(std::string("nan") + name, reducer("nan", name));
}

}  // namespace tracefuse::detail::expression
