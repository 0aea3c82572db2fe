#include "tracefuse/histogram.h"

#include <fmt/core.h>

#include <limits>

#include "broadcasting.h"
#include "indexing.h"
#include "lists.h"
#include "promotion.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/reducers.h"
#include "tracefuse/structure.h"

namespace tracefuse {
namespace detail {
namespace {

// Up to this many bins, float32 guesses a position to within half a bin.
constexpr std::int64_t most_bins_in_float32 = 1 << 19;

/// The edges of some bins, and the bin of each value or -1.
struct Binning {
  Expr edges;
  Expr bins;
  Size count;
};

Expr flat(const Call& call, const Operand& x) {
  const Expr values{&call.recorder(), call.read_dense(x)};
  return values.reshape({product(values.shape())});
}

Expr vector_of(const Call& call, const Operand& x, const char* what) {
  const Expr values{&call.recorder(), call.read_dense(x)};
  if (values.shape().size() != 1)
    call.recorder().fail(ErrorKind::value, fmt::format("{} must have one dimension", what));
  return values;
}

/// `other` with the length of `values`, which it must have.
Expr alongside(Expr other, Expr values, const char* what) {
  Recorder& recorder = *values.recorder;
  recorder.require_equal(other.shape()[0], values.shape()[0],
                         {ErrorKind::value, fmt::format("{} and the values differ in length", what)});
  return {&recorder, recorder.view(Op::conform, other.id, values.shape())};
}

Expr part(Expr x, const Slice& range) {
  const Range resolved = resolve_slice(*x.recorder, range, x.shape()[0]);
  return {x.recorder, slice(*x.recorder, x.id, {&resolved, 1})};
}

Expr search(Expr table, Expr values, bool right) {
  const DType dtype = promote(table.dtype(), values.dtype());
  return {table.recorder,
          table.recorder->add(
              {.op = Op::search, .operands = {table.to(dtype).id, values.to(dtype).id}, .integers = {right ? 1 : 0}})};
}

Expr ever_falls(Expr x) { return whole(Reducer::max, part(x, {1}) < part(x, {{}, -1})); }

std::pair<Value, Value> range_of(const Call& call, Expr values, const EqualBins& bins) {
  if (bins.range) return {call.read(bins.range->first), call.read(bins.range->second)};
  const Expr is_empty = Expr{&call.recorder(), call.recorder().number(values.shape()[0])} == 0;
  const auto extreme = [&](Reducer reducer, double otherwise) {
    const Expr found = whole(reducer, values);
    return Value::dense(is_empty.select(found.like(otherwise), found).id);
  };
  return {extreme(Reducer::min, 0), extreme(Reducer::max, 1)};
}

// The edges are those of `numpy.linspace`. A guess finds the edge nearest to a value, and a comparison its side.
Binning bin_equally(const Call& call, Expr values, const EqualBins& bins, bool edges_follow_values) {
  Recorder& recorder = call.recorder();
  const auto [first, last] = range_of(call, values, bins);
  if (!recorder.shape(first.columns.node).empty() || !recorder.shape(last.columns.node).empty())
    recorder.fail(ErrorKind::value, "a range is two single numbers");
  const DType spaced = inexact_or_float64(common_dtype(recorder, {first, last}));
  const DType stored =
      edges_follow_values ? inexact_or_float64(common_dtype(recorder, {first, last, Value::dense(values.id)})) : spaced;
  const DType compared = edges_follow_values ? stored : promote(stored, values.dtype());
  Expr low = Expr{&recorder, first.columns.node}.to(spaced);
  Expr high = Expr{&recorder, last.columns.node}.to(spaced);
  const Expr margin = (low == high).select(low.like(0.5), low.like(0));
  std::tie(low, high) = std::pair(low - margin, high + margin);

  const Expr count{&recorder, recorder.number(bins.count)};
  Expr step = (high - low) / count.to(spaced);
  step = step.only_if((count >= 1) & (count < std::numeric_limits<std::int32_t>::max()),
                      "the number of bins must be positive, and below 2^31");
  step = step.only_if((low <= high) & (step < std::numeric_limits<double>::infinity()),
                      "the range must be finite, with its low end first");
  const bool is_narrow = stored == DType::float32 || spaced == DType::float32;
  const auto [epsilon, least_normal] = is_narrow ? std::pair(0x1p-23, 0x1p-126) : std::pair(0x1p-52, 0x1p-1022);
  const Expr largest = low.apply(Op::absolute).apply(Op::maximum, high.apply(Op::absolute));
  step = step.only_if((step > largest * (4 * epsilon)) & (step >= least_normal),
                      "there are too many bins for the precision of the range");

  const auto edge = [&](Expr number) {
    return (number.to(spaced) * step.beside(number) + low.beside(number)).to(stored);
  };
  const Expr numbers = arange(recorder, bins.count + 1);
  const Expr edges = (numbers == count.beside(numbers)).select(high.to(stored).beside(numbers), edge(numbers));

  const Expr x = values.to(compared);
  const auto end = [&](Expr at) { return at.to(stored).to(compared).beside(x); };
  const Expr rough =
      bins.count.constant().value_or(most_bins_in_float32) < most_bins_in_float32 ? x : x.to(DType::float64);
  const Expr nearest = ((rough - low.to(rough.dtype()).beside(x)) / step.to(rough.dtype()).beside(x)).apply(Op::rint);
  const Expr bin = nearest.to(DType::int32) - (x < edge(nearest).to(compared)).to(DType::int32);
  const Expr inside = (x >= end(low)) & (x <= end(high));
  return {edges, inside.select(bin.apply(Op::minimum, (count - 1).to(DType::int32).beside(x)), bin.like(-1)),
          bins.count};
}

Binning bin_by_edges(const Call& call, Expr values, const TypeTracer& given) {
  Recorder& recorder = call.recorder();
  Expr edges = vector_of(call, given, "the edges");
  const Size count = Size::max(edges.shape()[0] - 1, 0);
  const Expr highest = whole(Reducer::max, edges);
  edges = edges.only_if(~ever_falls(edges), "the edges must not decrease");
  const DType dtype = promote(edges.dtype(), values.dtype());
  const Expr end = repeated(recorder, count, values.shape()[0]);
  const Expr bin = (values.to(dtype) == highest.to(dtype).beside(values)).select(end, search(edges, values, true)) - 1;
  return {edges, (bin < end).select(bin, bin.like(-1)), count};
}

Binning bin_values(const Call& call, Expr values, const Bins& bins, bool edges_follow_values) {
  if (is_storage_only(values.dtype()))
    call.recorder().fail(ErrorKind::unsupported,
                         fmt::format("is not compiled for {}; convert the values first", to_string(values.dtype())));
  if (values.dtype() == DType::bool_) values = values.to(DType::uint8);
  if (const auto* edges = std::get_if<TypeTracer>(&bins)) return bin_by_edges(call, values, *edges);
  return bin_equally(call, values, std::get<EqualBins>(bins), edges_follow_values);
}

/// Counts, or sums of weights in 64 bits.
Expr fill_bins(Expr bins, const Size& count, const std::optional<Expr>& weights) {
  if (weights && is_complex(weights->dtype()))
    bins.recorder->fail(ErrorKind::unsupported, "is compiled for real weights");
  const Expr places = bins.to(DType::int64);
  const Expr amounts =
      weights ? alongside(weights->to(is_float(weights->dtype()) ? DType::float64 : DType::int64), bins, "the weights")
              : places.like(1);
  return {bins.recorder, bins.recorder->add(Op::reduce_at, {amounts.id, as_index(places, count)})};
}

TypeTracer tracer_of(const Call& call, Expr x) { return call.result(Value::dense(x.id)); }

TypeTracer widths_of(const Call& call, Expr edges) {
  return tracer_of(call, (part(edges, {1}) - part(edges, {{}, -1})).to(DType::float64));
}

}  // namespace
}  // namespace detail

using namespace detail;

Histogram histogram(const Operand& x, const Bins& bins, const HistogramOptions& options) {
  const Call call("histogram", {x, options.weights ? *options.weights : x});
  const Binning binning = bin_values(call, flat(call, x), bins, true);
  std::optional<Expr> weights;
  if (options.weights) {
    if (options.weights->ndim() != std::ssize(call.recorder().shape(call.read_dense(x))))
      call.recorder().fail(ErrorKind::value, "the weights and the values differ in shape");
    weights = flat(call, *options.weights);
  }
  const Expr totals = fill_bins(binning.bins, binning.count, weights);
  const TypeTracer counts = tracer_of(call, weights ? totals.to(weights->dtype()) : totals);
  return {options.density ? counts / widths_of(call, binning.edges) / sum(counts) : counts,
          {tracer_of(call, binning.edges)}};
}

Histogram histogram2d(const Operand& x, const Operand& y, const Bins& x_bins, const Bins& y_bins,
                      const HistogramOptions& options) {
  const Call call("histogram2d", {x, y, options.weights ? *options.weights : x});
  const Expr xs = vector_of(call, x, "x");
  const Expr ys = alongside(vector_of(call, y, "y"), xs, "y");
  const DType dtype = promote(xs.dtype(), ys.dtype());
  const Binning rows = bin_values(call, xs.to(dtype), x_bins, false);
  const Binning columns = bin_values(call, ys.to(dtype), y_bins, false);
  const Expr cell = rows.bins.to(DType::int64) * repeated(call.recorder(), columns.count, xs.shape()[0]) +
                    columns.bins.to(DType::int64);
  const auto weights = options.weights
                           ? std::optional(vector_of(call, *options.weights, "the weights").to(DType::float64))
                           : std::nullopt;
  const Expr totals = fill_bins(((rows.bins >= 0) & (columns.bins >= 0)).select(cell, cell.like(-1)),
                                rows.count * columns.count, weights);
  TypeTracer counts = tracer_of(call, totals.to(DType::float64).reshape({rows.count, columns.count}));
  if (options.density)
    counts = counts / widths_of(call, rows.edges)[{Slice{}, new_axis}] / widths_of(call, columns.edges) / sum(counts);
  return {counts, {tracer_of(call, rows.edges), tracer_of(call, columns.edges)}};
}

TypeTracer bincount(const Operand& x, const std::optional<TypeTracer>& weights, const Size& minlength) {
  const Call call("bincount", {x, weights ? *weights : x});
  Recorder& recorder = call.recorder();
  Expr values = vector_of(call, x, "the values");
  if (is_inexact(values.dtype()))
    recorder.fail(ErrorKind::type, fmt::format("counts integers, not {}", to_string(values.dtype())));
  Expr least{&recorder, recorder.number(minlength)};
  least = least.only_if(least >= 0, "minlength cannot be negative");
  values = values.to(DType::int64);
  const Expr checked{&recorder,
                     recorder.require_rows((values >= 0).id, {ErrorKind::value, "a value is negative"}, values.id)};
  const Expr highest = whole(Reducer::max, checked);
  const Expr length = (highest.apply(Op::minimum, highest.like(Scalar(most_list_items))) + 1).apply(Op::maximum, least);
  const auto amounts =
      weights ? std::optional(vector_of(call, *weights, "the weights").to(DType::float64)) : std::nullopt;
  return tracer_of(call, fill_bins(values, recorder.size_of(length.id), amounts));
}

TypeTracer searchsorted(const Operand& table, const Operand& values, bool right) {
  const Call call("searchsorted", {table, values});
  return tracer_of(call,
                   search(vector_of(call, table, "the table"), {&call.recorder(), call.read_dense(values)}, right));
}

TypeTracer digitize(const Operand& x, const Operand& edges, bool right) {
  const Call call("digitize", {x, edges});
  Recorder& recorder = call.recorder();
  const Expr given = vector_of(call, edges, "the edges");
  const Expr reversed = part(given, {{}, {}, -1});
  const Expr falls = ever_falls(given);
  Expr rising = falls.beside(given).select(reversed, given);
  rising = rising.only_if(~(falls & ever_falls(reversed)), "the edges must only rise, or only fall");
  const Expr below = search(rising, {&recorder, call.read_dense(x)}, !right);
  return tracer_of(call, falls.beside(below).select(
                             Expr{&recorder, recorder.number(given.shape()[0])}.beside(below) - below, below));
}

}  // namespace tracefuse
