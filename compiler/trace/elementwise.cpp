#include "tracefuse/elementwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "broadcasting.h"
#include "complex_parts.h"
#include "dense.h"
#include "merging.h"
#include "promotion.h"
#include "tracefuse/structure.h"
#include "ufuncs.h"

namespace tracefuse {
namespace detail {
namespace {

using Form = Columns::Form;
using Formula = std::function<Expr(const std::vector<Expr>&, std::optional<NodeId> reached)>;

constexpr double largest_float16 = 65504;

Expr map_parts(Expr x, const std::function<Expr(Expr)>& change) {
  if (!is_complex(x.dtype())) return change(x);
  return Complex{change(Complex::of(x).re), change(Complex::of(x).im)}.joined();
}

bool any_awkward(const std::vector<Value>& operands) {
  return std::ranges::count(operands, Kind::awkward, &Value::kind) > 0;
}

Expr items_of(Recorder& recorder, const Columns& leaf, const Size& length) {
  return {&recorder, recorder.view(Op::broadcast, leaf.node, {length})};
}

Value map_numbers(Recorder& recorder, const std::vector<Value>& operands, const Formula& formula) {
  if (!any_awkward(operands)) {
    std::vector<Expr> numbers;
    std::vector<NodeId> nodes(operands.size());
    std::ranges::transform(operands, nodes.begin(), [](const Value& operand) { return operand.columns.node; });
    for (const NodeId node : broadcast_dense(recorder, nodes)) numbers.push_back({&recorder, node});
    return Value::dense(formula(numbers, std::nullopt).id);
  }
  return broadcast_lists(recorder, operands, [&](const Level& level) -> std::optional<Columns> {
    if (!std::ranges::all_of(level.operands, [](const Columns& each) { return each.is(Form::leaf); }))
      return std::nullopt;
    std::vector<Expr> numbers;
    numbers.reserve(level.operands.size());
    for (const Columns& operand : level.operands) numbers.push_back(items_of(recorder, operand, level.length));
    return Columns::leaf(formula(numbers, level.reached).id);
  });
}

TypeTracer component(const Call& call, const Operand& x, Op which) {
  const Value value = call.read(x);
  const bool is_pair = is_complex(dtype_of(call.recorder(), value));
  if (value.kind == Kind::numpy && (is_pair || which == Op::real))
    return call.view(x, is_pair ? std::vector<Node>{{.op = which}} : std::vector<Node>());
  Value part = map_numbers(call.recorder(), {value}, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
    return which == Op::real ? Complex::of(numbers[0]).re : Complex::of(numbers[0]).im;
  });
  part.kind = value.kind;
  return call.result(std::move(part));
}

DType operand_dtype(const Recorder& recorder, Casting casting, const std::vector<Value>& operands) {
  const DType common = common_dtype(recorder, operands);
  const bool needs_integers = casting == Casting::bits || casting == Casting::shift;
  if (casting == Casting::special && is_complex(common))
    recorder.fail(ErrorKind::unsupported, "is compiled for real numbers only");
  if ((needs_integers && is_inexact(common)) || (casting == Casting::no_bool && common == DType::bool_) ||
      (casting == Casting::real && is_complex(common))) {
    recorder.fail(ErrorKind::type, fmt::format("is not defined for {}", to_string(common)));
  }
  switch (casting) {
    case Casting::numeric:
    case Casting::shift: return common == DType::bool_ ? DType::int8 : common;
    case Casting::real:
    case Casting::floating: return float_dtype(recorder, operands);
    case Casting::special: return common == DType::float32 ? common : DType::float64;
    case Casting::true_divide: return inexact_or_float64(common);
    case Casting::float64: return promote(common, DType::float64);
    case Casting::logical: return DType::bool_;
    default: return common;
  }
}

// In a comparison an integer need not fit the array's dtype, so only a literal that does fit is narrowed.
void widen_compared_integers(const Recorder& recorder, std::vector<Value>& operands) {
  if (!std::ranges::all_of(operands, [&](const Value& operand) { return is_integer(dtype_of(recorder, operand)); }))
    return;
  const DType common = common_dtype(recorder, operands);
  for (Value& operand : operands) {
    if (operand.kind != Kind::python) continue;
    const Scalar* literal = recorder.module[operand.columns.node].fill();
    if (literal == nullptr || literal->cast(common).as<double>() != literal->as<double>()) operand.kind = Kind::numpy;
  }
}

Value apply_ufunc(Recorder& recorder, const Ufunc& ufunc, std::vector<Value> operands) {
  const bool compares = ufunc.casting == Casting::compare;
  if (compares) widen_compared_integers(recorder, operands);
  const DType dtype = operand_dtype(recorder, ufunc.casting, operands);
  const bool mixes_signs = compares && is_float(dtype) && is_integer(dtype_of(recorder, operands[0])) &&
                           is_integer(dtype_of(recorder, operands[1]));
  for (Value& operand : operands) {
    if (operand.kind == Kind::python) operand = settle(recorder, operand, dtype);
  }
  const bool needs_natural_exponent = ufunc.name == "power" && is_signed(dtype);
  return map_numbers(recorder, operands, [&](const std::vector<Expr>& numbers, std::optional<NodeId> reached) {
    if (mixes_signs) return ufunc.compose(numbers[0], numbers[1]);
    Expr last = numbers.back().to(dtype);
    if (needs_natural_exponent) {
      const Expr allowed = reached ? ~Expr{&recorder, *reached} | (last >= 0) : last >= 0;
      last = last.only_if(allowed, "integers to negative integer powers are not allowed");
    }
    const Expr first = numbers.front().to(dtype);
    if (dtype != DType::float16 || ufunc.name == "nextafter") return ufunc.compose(first, last);
    // As in NumPy, a whole formula is computed in float32 and rounded once.
    const Expr wide = ufunc.compose(first.to(DType::float32), last.to(DType::float32));
    return wide.dtype() == DType::float32 ? wide.to(dtype) : wide;
  });
}

// NumPy computes squares, square roots and reciprocals exactly. Cubes and fourth powers as products are within
// two roundings, and far faster. Only being one of these exponents is guarded, so all others share one program.
std::optional<Value> special_power(Recorder& recorder, const std::vector<Value>& operands) {
  const Expr exponent{&recorder, operands[1].columns.node};
  if (operands[1].kind == Kind::awkward || !recorder.is_guardable(exponent.id) || !recorder.example(exponent.id))
    return std::nullopt;
  const DType dtype = operand_dtype(recorder, Casting::numeric, operands);
  const bool is_literal = recorder.module[exponent.id].op == Op::constant;
  if (!is_literal && !is_inexact(dtype)) return std::nullopt;
  for (const double special : {2.0, 0.5, -1.0, 3.0, 4.0}) {
    if ((special < 1 && !is_inexact(dtype)) || (special > 2 && (!is_literal || dtype == DType::float16))) continue;
    if (is_literal ? recorder.example(exponent.id)->as<double>() != special
                   : !recorder.guarded_value((exponent.to(DType::float64) == special).id).as<bool>()) {
      continue;
    }
    return map_numbers(recorder, {operands[0]}, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
      const Expr x = numbers[0].to(dtype);
      if (special < 1) return special > 0 ? x.apply(Op::sqrt) : x.like(1) / x;
      const Expr square = x * x;
      if (special == 2) return square;
      return square * (special == 3 ? x : square);
    });
  }
  return std::nullopt;
}

// Unlike a ufunc, `where` gives None only if the condition or the chosen item is None.
Value where_in_lists(Recorder& recorder, const std::vector<Value>& operands) {
  return broadcast_lists(recorder, operands, [&](const Level& level) -> std::optional<Columns> {
    const Columns& condition = level.operands[0];
    if (condition.depth() == 0) {
      const Expr holds = items_of(recorder, condition.without_option(), level.length).to(DType::bool_);
      const Columns chosen = choose(holds, level.operands[1], level.operands[2]);
      return condition.is(Form::option) ? Columns::option(recorder, condition.node, chosen) : chosen;
    }
    const auto is_none_elsewhere = [&](const Columns& choice) {
      return choice.is(Form::option) && (!condition.is(Form::option) || condition.node != choice.node);
    };
    if (is_none_elsewhere(level.operands[1]) || is_none_elsewhere(level.operands[2])) {
      recorder.fail(ErrorKind::unsupported,
                    "choosing among lists that are None where the condition is not is not compiled; "
                    "filter those rows out first");
    }
    return std::nullopt;
  });
}

}  // namespace

TypeTracer as_python_scalar(const Operand& number) {
  const Call call("scalar", {number});
  return call.result({Kind::python, Columns::leaf(call.read_dense(number))});
}

TypeTracer as_python_scalar(const Size& size, const TypeTracer& member) {
  const Call call("shape", {member});
  return call.result(call.read(size));
}

}  // namespace detail

using namespace detail;

std::vector<std::string_view> ufunc_names() {
  std::vector<std::string_view> names(ufuncs().size());
  std::ranges::transform(ufuncs(), names.begin(), &Ufunc::name);
  return names;
}

TypeTracer ufunc(std::string_view name, const std::vector<Operand>& operands) {
  const Call call(name, operands);
  Recorder& recorder = call.recorder();
  const auto found = std::ranges::find(ufuncs(), name, &Ufunc::name);
  if (found == ufuncs().end())
    recorder.fail(ErrorKind::unsupported, "is not compiled; call it outside the compiled function");
  if (operands.size() != found->arity) recorder.fail(ErrorKind::type, fmt::format("takes {} operands", found->arity));
  const std::vector<Value> values = call.read_all(operands);
  if (name == "power") {
    if (auto special = special_power(recorder, values)) return call.result(*std::move(special));
  }
  return call.result(apply_ufunc(recorder, *found, values));
}

TypeTracer where(const Operand& condition, const Operand& chosen, const Operand& otherwise) {
  const std::vector<Operand> operands{condition, chosen, otherwise};
  const Call call("where", operands);
  Recorder& recorder = call.recorder();
  std::vector<Value> values = call.read_all(operands);
  dtype_of(recorder, values[0]);
  if (any_awkward(values)) return call.result(where_in_lists(recorder, values));
  const DType dtype = common_dtype(recorder, {values[1], values[2]});
  return call.result(map_numbers(recorder, values, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
    return numbers[0].to(DType::bool_).select(numbers[1].to(dtype), numbers[2].to(dtype));
  }));
}

TypeTracer real(const Operand& x) { return component(Call("real", {x}), x, Op::real); }
TypeTracer imag(const Operand& x) { return component(Call("imag", {x}), x, Op::imag); }

TypeTracer complex(const Operand& re, const Operand& im) {
  const Call call("complex", {re, im});
  const std::vector<Value> parts = call.read_all({re, im});
  const DType dtype = promote(operand_dtype(call.recorder(), Casting::real, parts), DType::float32);
  Value joined = map_numbers(call.recorder(), parts, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
    return Complex{numbers[0].to(dtype), numbers[1].to(dtype)}.joined();
  });
  if (parts[0].kind == Kind::python && parts[1].kind == Kind::python) joined.kind = Kind::python;
  return call.result(std::move(joined));
}

TypeTracer angle(const Operand& z) {
  const Call call("angle", {z});
  const TypeTracer given = call.result(call.read(z));
  return is_complex(given.dtype()) ? arctan2(imag(given), real(given)) : arctan2(0, given);
}

TypeTracer select(const std::vector<Operand>& conditions, const std::vector<Operand>& choices,
                  const Operand& otherwise) {
  std::vector<Operand> operands = choices;
  operands.push_back(otherwise);
  const std::size_t values = operands.size();
  operands.insert(operands.end(), conditions.begin(), conditions.end());
  const Call call("select", operands);
  if (conditions.empty() || conditions.size() != choices.size())
    call.recorder().fail(ErrorKind::value, "needs one condition or more, and a choice for each");
  const std::vector<Value> all = call.read_all(operands);
  const DType dtype = common_dtype(call.recorder(), {all.begin(), all.begin() + static_cast<std::ptrdiff_t>(values)});
  return call.result(map_numbers(call.recorder(), all, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
    Expr result = numbers[values - 1].to(dtype);
    for (std::size_t i = choices.size(); i-- > 0;) {
      if (numbers[values + i].dtype() != DType::bool_)
        call.recorder().fail(ErrorKind::type, "a condition is not boolean");
      result = numbers[values + i].select(numbers[i].to(dtype), result);
    }
    return result;
  }));
}

TypeTracer astype(const Operand& x, DType dtype) {
  const Call call("astype", {x});
  Value value = call.read(x);
  if (value.kind == Kind::python) return call.result(settle(call.recorder(), value, dtype));
  value.columns = map_leaves(call.recorder(), value.columns, [&](const Columns& leaf) {
    if (leaf.name == "string" || leaf.name == "bytes") return leaf;
    const Expr numbers{&call.recorder(), leaf.node};
    if (dtype_of(call.recorder(), {Kind::awkward, leaf}) != dtype) return Columns::leaf(numbers.to(dtype).id);
    return value.kind == Kind::awkward ? leaf : Columns::leaf(numbers.apply(Op::copy).id);
  });
  return call.result(std::move(value));
}

TypeTracer full_like(const Operand& x, const Operand& value, std::optional<DType> dtype) {
  const Call call("full_like", {x, value});
  Recorder& recorder = call.recorder();
  Value array = call.read(x);
  // No operand says where the result belongs.
  const std::vector<std::optional<Device>> devices = node_devices(recorder.module);
  const bool uses_gpu = std::ranges::any_of(devices, [](const auto& device) { return device && !device->is_host(); });
  array.columns = map_leaves(recorder, array.columns, [&](const Columns& leaf) {
    const TypeTracer item =
        astype(call.result(call.read(value)), dtype.value_or(dtype_of(recorder, {Kind::awkward, leaf})));
    NodeId filled = recorder.add(Op::copy, {call.read_dense(broadcast_to(item, recorder.shape(leaf.node)))});
    if (const auto device = devices[leaf.node]; device && uses_gpu)
      filled = recorder.add({.op = Op::transfer, .operands = {filled}, .device = *device});
    return Columns::leaf(filled);
  });
  if (array.kind == Kind::python) array.kind = Kind::numpy;
  return call.result(std::move(array));
}

TypeTracer nan_to_num(const Operand& x, const Operand& nan, const std::optional<Operand>& posinf,
                      const std::optional<Operand>& neginf) {
  const std::vector<Operand> operands{x, nan, posinf.value_or(0), neginf.value_or(0)};
  const Call call("nan_to_num", operands);
  return call.result(map_numbers(
      call.recorder(), call.read_all(operands), [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
        const Expr own = numbers[0];
        if (!is_inexact(own.dtype())) return own.apply(Op::copy);
        const auto finite = [&](Expr part) {
          const DType dtype = part.dtype();
          double largest =
              dtype == DType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
          if (dtype == DType::float16) largest = largest_float16;
          const Expr above = posinf ? numbers[2].to(dtype) : part.like(largest);
          const Expr below = neginf ? numbers[3].to(dtype) : part.like(-largest);
          return is_nan(part).select(numbers[1].to(dtype),
                                     (part > largest).select(above, (part < -largest).select(below, part)));
        };
        return map_parts(own, finite);
      }));
}

TypeTracer isclose(const Operand& a, const Operand& b, const Operand& rtol, const Operand& atol, bool equal_nan) {
  const Call call("isclose", {a, b, rtol, atol});
  const TypeTracer given = call.result(call.read(b));
  const auto weakly = [&](const TypeTracer& number) {
    return given.kind() == Kind::python ? as_python_scalar(number) : number;
  };
  const TypeTracer goal = is_inexact(given.dtype()) ? given : weakly(astype(given, DType::float64));
  const TypeTracer own = call.result(call.read(a));
  const TypeTracer close = ((abs(own - goal) <= weakly(atol + rtol * abs(goal))) & isfinite(goal)) | (own == goal);
  return equal_nan ? close | (isnan(own) & isnan(goal)) : close;
}

TypeTracer clip(const Operand& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  const Call call("clip", {x, low.value_or(0), high.value_or(0)});
  TypeTracer clipped = call.result(call.read(x));
  // A weak lower bound is rounded to the dtype of all three.
  if (low && high && is_float(clipped.dtype())) clipped = astype(clipped, result_dtype(call, {x, *high}));
  const auto is_beyond = [&](const Operand& bound, auto extreme, auto passes) {
    const auto* number = std::get_if<Scalar>(&Access::value(bound));
    return number != nullptr && is_integer(number->dtype()) && is_integer(clipped.dtype()) &&
           passes(number->as<double>(), Scalar(extreme(clipped.dtype())).as<double>());
  };
  if (low && !is_beyond(*low, Scalar::lowest, std::less())) clipped = maximum(clipped, *low);
  if (high && !is_beyond(*high, Scalar::highest, std::greater())) clipped = minimum(clipped, *high);
  return clipped;
}

TypeTracer round(const Operand& x, int decimals) {
  const Call call("round", {x});
  const Value value = call.read(x);
  const DType dtype = dtype_of(call.recorder(), value);
  if (dtype == DType::bool_ && decimals == 0) return rint(x);
  if (dtype == DType::bool_) call.recorder().fail(ErrorKind::type, "is not defined for bool with decimals");
  const double scale = std::pow(10.0, std::abs(decimals));
  return call.result(
      map_numbers(call.recorder(), {value}, [&](const std::vector<Expr>& numbers, std::optional<NodeId>) {
        if (!is_inexact(dtype) && decimals >= 0) return numbers[0].apply(Op::copy);
        const auto rounded = [&](Expr real) {
          if (decimals == 0) return real.apply(Op::rint);
          return decimals > 0 ? (real * scale).apply(Op::rint) / scale : (real / scale).apply(Op::rint) * scale;
        };
        return map_parts(numbers[0].to(inexact_or_float64(dtype)), rounded).to(dtype);
      }));
}

}  // namespace tracefuse
