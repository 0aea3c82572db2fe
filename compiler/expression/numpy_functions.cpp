// NumPy's signatures, mapped to the tracer's functions. As in NumPy, an Awkward argument picks Awkward's version.

#include <algorithm>
#include <cmath>

#include "functions.h"
#include "tracefuse/calculus.h"
#include "tracefuse/creation.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/histogram.h"
#include "tracefuse/linalg.h"
#include "tracefuse/manipulation.h"
#include "tracefuse/searching.h"
#include "tracefuse/statistics.h"
#include "tracefuse/structure.h"

namespace tracefuse::detail::expression {
namespace {

using A = const Arguments&;

TypeTracer x_of(A a) { return a["x"].array(); }
TypeTracer dense_x(A a) { return a["x"].dense(); }
int axis_of(A a) { return a["axis"].integer(); }
std::optional<int> optional_axis(A a) { return a["axis"].optional(&Reading::integer); }
std::optional<DType> dtype_of(A a) { return a["dtype"].optional(&Reading::dtype); }
TypeTracer converted(const TypeTracer& x, A a) { return astype(x, dtype_of(a).value_or(x.dtype())); }

std::optional<Operand> optional_operand(const Reading& reading) {
  return reading.is_none() ? std::nullopt : std::optional<Operand>(reading.array());
}

bool any_awkward(const Reading& arrays) {
  return std::ranges::any_of(arrays.items(), [](const Reading& each) { return each.array().kind() == Kind::awkward; });
}

Function of_two(TypeTracer (*function)(const Operand&, const Operand&)) {
  return giving_array("x, y", [function](A a) { return function(dense_x(a), a["y"].dense()); });
}

TypeTracer clipped(A a) {
  const auto bound = [&](const std::string& name) -> std::optional<Operand> {
    const Reading given = a[a[name].is_none() ? "a_" + name : name];
    const auto* number = given.object().as<Scalar>();
    return number != nullptr ? *number : optional_operand(given);
  };
  return clip(x_of(a), bound("min"), bound("max"));
}

Object chosen(A a) {
  if (a["x"].is_none() && a["y"].is_none()) return tuple_of(nonzero(a["condition"].dense()));
  return {where(a["condition"].array(), x_of(a), a["y"].array())};
}

TypeTracer raveled(A a) { return x_of(a).kind() == Kind::awkward ? ravel(x_of(a)) : reshape(x_of(a), {-1}); }

Function sorting(decltype(sort)* function) {
  return giving_array("x, axis=-1, *, ascending=True", [function](A a) {
    return function(a["axis"].is_none() ? raveled(a) : x_of(a), optional_axis(a).value_or(-1), a["ascending"].flag());
  });
}

void add_elementwise(Functions& f) {
  f["where"] = {"condition, x=None, y=None", chosen};
  f["select"] = giving_array("conditions, choices, default=0", [](A a) {
    return select(a["conditions"].arrays(), a["choices"].arrays(), a["default"].array());
  });
  f["clip"] = giving_array("x, a_min=None, a_max=None, *, min=None, max=None", clipped);
  f["round"] = giving_array("x, decimals=0", [](A a) { return round(x_of(a), a["decimals"].integer()); });
  f["astype"] = giving_array("x, dtype", [](A a) { return astype(x_of(a), a["dtype"].dtype()); });
  f["real"] = giving_array("x", [](A a) { return real(x_of(a)); });
  f["imag"] = giving_array("x", [](A a) { return imag(x_of(a)); });
  f["angle"] = giving_array("x", [](A a) { return angle(x_of(a)); });
  f["nan_to_num"] = giving_array("x, *, nan=0.0, posinf=None, neginf=None", [](A a) {
    return nan_to_num(x_of(a), a["nan"].array(), optional_operand(a["posinf"]), optional_operand(a["neginf"]));
  });
  f["isclose"] = giving_array("x, y, rtol=1e-05, atol=1e-08, equal_nan=False", [](A a) {
    return isclose(x_of(a), a["y"].array(), a["rtol"].array(), a["atol"].array(), a["equal_nan"].flag());
  });
}

TypeTracer range_of_floats(A a) {
  const bool has_start = !a["stop"].is_none();
  const double start = has_start ? a["start"].number().as<double>() : 0;
  const auto step = a["step"].number().as<double>();
  const double count = std::ceil((a[has_start ? "stop" : "start"].number().as<double>() - start) / step);
  if (!(std::abs(count) < 0x1p62)) fail(ErrorKind::value, a["start"].object().extent, "arange: this range has no end");
  return arange(a.member, std::max<std::int64_t>(static_cast<std::int64_t>(count), 0), start, step, dtype_of(a));
}

TypeTracer range_of(A a) {
  for (const char* name : {"start", "stop", "step"}) {
    if (a[name].is_single() && is_float(a[name].array().dtype())) return range_of_floats(a);
  }
  const bool has_start = !a["stop"].is_none();
  const Size start = has_start ? a["start"].size() : 0;
  const int step = a["step"].integer();
  if (step == 0) a["step"].refuse("other than zero");
  const Size distance = (a[has_start ? "stop" : "start"].size() - start) * (step < 0 ? -1 : 1);
  const Size stride = std::abs(std::int64_t{step});
  return arange(a.member, Size::floor_divide(Size::max(distance, 0) + stride - 1, stride), start, step, dtype_of(a));
}

void add_creation(Functions& f) {
  f["array"] = giving_array("x, dtype=None", [](A a) { return converted(dense_x(a), a); });
  f["copy"] = giving_array("x", x_of);
  for (const int value : {0, 1}) {
    const std::string name = value == 0 ? "zeros" : "ones";
    f[name] = giving_array("shape, dtype='float64'", [value](A a) {
      return full(a.member, a["shape"].shape(), value, dtype_of(a).value_or(DType::float64));
    });
    f[name + "_like"] = giving_array("x, dtype=None", [value](A a) { return full_like(x_of(a), value, dtype_of(a)); });
  }
  f["full"] = giving_array("shape, fill_value, dtype=None", [](A a) {
    return full(a.member, a["shape"].shape(), a["fill_value"].dense(), dtype_of(a));
  });
  f["full_like"] = giving_array("x, fill_value, dtype=None",
                                [](A a) { return full_like(x_of(a), a["fill_value"].array(), dtype_of(a)); });
  f["arange"] = giving_array("start, stop=None, step=1, dtype=None", range_of);
  f["linspace"] = giving_array("start, stop, num=50, endpoint=True", [](A a) {
    return linspace(a.member, a["start"].dense(), a["stop"].dense(), a["num"].size(), a["endpoint"].flag()).first;
  });
  f["eye"] = giving_array("N, M=None, k=0, dtype='float64'", [](A a) {
    return eye(a.member, a["N"].size(), a[a["M"].is_none() ? "N" : "M"].size(), a["k"].integer(),
               dtype_of(a).value_or(DType::float64));
  });
  f["tril"] = giving_array("x, k=0", [](A a) { return tril(dense_x(a), a["k"].integer()); });
  f["triu"] = giving_array("x, k=0", [](A a) { return triu(dense_x(a), a["k"].integer()); });
  f["diag"] = giving_array("x, k=0", [](A a) { return diag(dense_x(a), a["k"].integer()); });
  f["meshgrid"] = {"*vectors, indexing='xy'", [](A a) {
                     return tuple_of(meshgrid(a["vectors"].dense_arrays(), a["indexing"].choice({"xy", "ij"}) == 0));
                   }};
}

Object length_of(A a) {
  if (const auto* list = a["x"].object().as<Sequence>()) return size_object(std::ssize(*list->items));
  if (a["x"].is_single()) a["x"].refuse("an array with a dimension");
  return size_object(x_of(a).shape().at(0));
}

TypeTracer flipped(A a) {
  TypeTracer x = dense_x(a);
  for (int axis = 0; a["axis"].is_none() && axis < x.ndim(); ++axis) x = flip(x, axis);
  for (const int axis : a["axis"].axes().chosen.value_or(std::vector<int>())) x = flip(x, axis);
  return x;
}

TypeTracer padded(A a) {
  const TypeTracer x = dense_x(a);
  const auto both_sides = [](const Reading& given) {
    const Shape sizes = given.shape();
    if (sizes.empty() || sizes.size() > 2) given.refuse("one width, or those before and after");
    return std::pair(sizes.front(), sizes.back());
  };
  std::vector<std::pair<Size, Size>> widths;
  for (const Reading& each : a["pad_width"].one_or_many()) {
    if (!each.is_single()) widths.push_back(both_sides(each));
  }
  if (widths.size() < 2) widths.assign(x.ndim(), widths.empty() ? both_sides(a["pad_width"]) : std::pair(widths[0]));
  const auto mode = static_cast<PadMode>(a["mode"].choice({"constant", "edge", "wrap", "reflect", "symmetric"}));
  if (!a["constant_values"].is_single()) a["constant_values"].refuse("a number");
  const Operand value = a["constant_values"].array();
  return pad(x, widths, mode, std::vector(mode == PadMode::constant ? x.ndim() : 0, std::pair(value, value)));
}

TypeTracer squeezed(A a) {
  const TypeTracer x = dense_x(a);
  Shape shape = x.shape();
  std::erase(shape, 1);
  return reshape(x, shape);
}

void add_shapes(Functions& f) {
  f["squeeze"] = giving_array("x", squeezed);
  f["len"] = {"x", length_of};
  f["ravel"] = giving_array("x", raveled);
  f["reshape"] = giving_array("x, shape", [](A a) { return reshape(dense_x(a), a["shape"].shape()); });
  f["transpose"] = giving_array("x, axes=None", [](A a) { return transpose(dense_x(a), a["axes"].axes().chosen); });
  f["moveaxis"] = giving_array("x, source, destination", [](A a) {
    return moveaxis(dense_x(a), a["source"].integer(), a["destination"].integer());
  });
  f["expand_dims"] = giving_array("x, axis", [](A a) { return expand_dims(dense_x(a), axis_of(a)); });
  f["broadcast_to"] = giving_array("x, shape", [](A a) { return broadcast_to(dense_x(a), a["shape"].shape()); });
  f["flip"] = giving_array("x, axis=None", flipped);
  f["diagonal"] = giving_array("x, offset=0, axis1=0, axis2=1", [](A a) {
    return diagonal(dense_x(a), a["offset"].integer(), a["axis1"].integer(), a["axis2"].integer());
  });
  f["split"] = {"x, sections, axis=0",
                [](A a) { return tuple_of(split(dense_x(a), a["sections"].integer(), axis_of(a))); }};
  f["concatenate"] = giving_array("arrays, axis=0", [](A a) {
    return any_awkward(a["arrays"]) ? concatenate(a["arrays"].arrays(), axis_of(a))
                                    : concat(a["arrays"].arrays(), optional_axis(a));
  });
  f["stack"] = giving_array("arrays, axis=0", [](A a) { return stack(a["arrays"].dense_arrays(), axis_of(a)); });
  f["roll"] =
      giving_array("x, shift, axis=None", [](A a) { return roll(dense_x(a), a["shift"].size(), optional_axis(a)); });
  f["tile"] = giving_array("x, reps", [](A a) { return tile(dense_x(a), a["reps"].shape()); });
  f["repeat"] = giving_array("x, repeats, axis=None", [](A a) {
    return a["repeats"].is_single() ? repeat(dense_x(a), a["repeats"].size(), optional_axis(a))
                                    : repeat(dense_x(a), a["repeats"].dense(), optional_axis(a));
  });
  f["pad"] = giving_array("x, pad_width, mode='constant', *, constant_values=0", padded);
  f["take"] = giving_array("x, indices, axis=None",
                           [](A a) { return take(dense_x(a), a["indices"].dense(), optional_axis(a)); });
  f["take_along_axis"] = giving_array(
      "x, indices, axis=-1", [](A a) { return take_along_axis(dense_x(a), a["indices"].dense(), optional_axis(a)); });
}

Object histogram_of(A a) {
  Bins bins = a["bins"].is_single() ? Bins(EqualBins{a["bins"].size()}) : Bins(a["bins"].dense());
  if (auto* equal = std::get_if<EqualBins>(&bins); equal != nullptr && !a["range"].is_none()) {
    const std::vector<Operand> ends = a["range"].dense_arrays();
    if (ends.size() != 2) a["range"].refuse("two numbers");
    equal->range.emplace(ends[0], ends[1]);
  }
  const Histogram result = histogram(dense_x(a), bins, {a["weights"].optional(&Reading::dense), a["density"].flag()});
  return tuple_of({result.counts, result.edges.at(0)});
}

Object unique_of(A a) {
  const Unique found = unique(dense_x(a));
  return a["return_counts"].flag() ? tuple_of({found.values, found.counts}) : Object{found.values};
}

QuantileOptions quantile_options(A a) {
  return {
      .keepdims = a["keepdims"].flag(),
      .method = static_cast<QuantileMethod>(a["method"].choice({"linear", "lower", "higher", "midpoint", "nearest"}))};
}

TypeTracer variables_of(A a) {
  const auto as_rows = [](const TypeTracer& x) { return x.ndim() == 1 ? expand_dims(x, 0) : x; };
  return a["y"].is_none() ? dense_x(a) : concat({as_rows(dense_x(a)), as_rows(a["y"].dense())});
}

void add_statistics(Functions& f) {
  f["sort"] = sorting(sort);
  f["argsort"] = sorting(argsort);
  f["cumsum"] = giving_array("x, axis=None", [](A a) { return cumsum(x_of(a), optional_axis(a)); });
  f["cumprod"] = giving_array("x, axis=None", [](A a) { return cumprod(dense_x(a), optional_axis(a)); });
  f["nonzero"] = {"x", [](A a) { return tuple_of(nonzero(dense_x(a))); }};
  f["unique"] = {"x, *, return_counts=False", unique_of};
  f["isin"] = of_two(isin);
  f["histogram"] = {"x, bins=10, range=None, density=False, weights=None", histogram_of};
  f["bincount"] = giving_array("x, weights=None, minlength=0", [](A a) {
    return bincount(dense_x(a), a["weights"].optional(&Reading::dense), a["minlength"].size());
  });
  f["searchsorted"] = giving_array("x, v, side='left'", [](A a) {
    return searchsorted(dense_x(a), a["v"].dense(), a["side"].choice({"left", "right"}) == 1);
  });
  f["digitize"] = giving_array("x, bins, right=False",
                               [](A a) { return digitize(dense_x(a), a["bins"].dense(), a["right"].flag()); });
  f["median"] = giving_array("x, axis=None, *, keepdims=False",
                             [](A a) { return median(dense_x(a), a["axis"].axes(), {a["keepdims"].flag()}); });
  f["quantile"] = giving_array("x, q, axis=None, *, method='linear', keepdims=False", [](A a) {
    return quantile(dense_x(a), a["q"].dense(), a["axis"].axes(), quantile_options(a));
  });
  f["average"] = giving_array("x, axis=None, weights=None", [](A a) {
    return a["weights"].is_none() ? mean(dense_x(a), a["axis"].axes())
                                  : average(dense_x(a), a["weights"].dense(), a["axis"].axes()).first;
  });
  f["percentile"] = giving_array("x, q, axis=None, *, method='linear', keepdims=False", [](A a) {
    return quantile(dense_x(a), a["q"].dense() / 100, a["axis"].axes(), quantile_options(a));
  });
  f["cov"] =
      giving_array("x, y=None, *, ddof=1", [](A a) { return cov(variables_of(a), a["ddof"].number().as<double>()); });
  f["corrcoef"] = giving_array("x, y=None", [](A a) { return corrcoef(variables_of(a)); });
}

TypeTracer norm_of(A a) {
  const TypeTracer x = dense_x(a);
  const Axes axes = a["axis"].axes();
  const bool keepdims = a["keepdims"].flag();
  if (a["ord"].is_none()) return vector_norm(x, 2, axes, keepdims);
  const auto order = a["ord"].number().as<double>();
  const std::size_t count = axes.chosen ? axes.chosen->size() : x.ndim();
  if (count == 1) return vector_norm(x, order, axes, keepdims);
  if (count != 2) a["axis"].refuse("one axis or two");
  const std::vector<int> both = axes.chosen.value_or(std::vector{0, 1});
  return matrix_norm(x, order, both[0], both[1], keepdims);
}

Function filtering(const std::string& mode, decltype(convolve)* function) {
  return giving_array("x, v, mode='" + mode + "'", [function](A a) {
    return function(dense_x(a), a["v"].dense(), static_cast<Overlap>(a["mode"].choice({"full", "same", "valid"})));
  });
}

void add_algebra(Functions& f) {
  f["matmul"] = of_two(matmul);
  f["dot"] = of_two(dot);
  f["outer"] = of_two(outer);
  f["cross"] = of_two(cross);
  f["einsum"] = giving_array("subscripts, *operands",
                             [](A a) { return einsum(a["subscripts"].text(), a["operands"].dense_arrays()); });
  f["trace"] = giving_array("x, offset=0", [](A a) { return matrix_trace(dense_x(a), a["offset"].integer()); });
  f["norm"] = giving_array("x, ord=None, axis=None, keepdims=False", norm_of);
  f["diff"] = giving_array("x, n=1, axis=-1", [](A a) { return diff(dense_x(a), a["n"].integer(), axis_of(a)); });
  f["trapezoid"] = giving_array("y, x=None, dx=1.0, axis=-1", [](A a) {
    return trapezoid(a["y"].dense(), a[a["x"].is_none() ? "dx" : "x"].dense(), axis_of(a));
  });
  f["interp"] = giving_array("x, xp, fp, left=None, right=None", [](A a) {
    return interp(dense_x(a), a["xp"].dense(), a["fp"].dense(), optional_operand(a["left"]),
                  optional_operand(a["right"]));
  });
  f["polyval"] = giving_array("p, x", [](A a) { return polyval(a["p"].dense(), dense_x(a)); });
  f["convolve"] = filtering("full", convolve);
  f["correlate"] = filtering("valid", correlate);
}

}  // namespace

void add_numpy_functions(Functions& functions) {
  add_elementwise(functions);
  add_creation(functions);
  add_shapes(functions);
  add_statistics(functions);
  add_algebra(functions);
}

}  // namespace tracefuse::detail::expression
