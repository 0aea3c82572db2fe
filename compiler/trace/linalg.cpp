#include "tracefuse/linalg.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "contraction.h"
#include "dense.h"
#include "promotion.h"

namespace tracefuse {

using namespace detail;

namespace {

/// Negative, so that they differ from all letters, and counted from the right, as axes broadcast.
Labels broadcast_labels(std::int64_t count) {
  Labels labels(count);
  std::iota(labels.begin(), labels.end(), -count);
  return labels;
}

/// Summed axes must be equally long: they do not broadcast.
TypeTracer matched(const Call& call, const TypeTracer& x, int axis, const Size& size) {
  Shape shape = x.shape();
  shape[axis] = size;
  return conformed(call, x, shape, "the summed axes differ in length");
}

Labels read_labels(const Call& call, std::string_view term, std::optional<int> ndim, std::int64_t& widest_ellipsis) {
  const std::size_t dots = term.find("...");
  Labels labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      const std::int64_t count = ndim ? std::max<std::int64_t>(*ndim - std::ssize(term) + 3, 0) : widest_ellipsis;
      widest_ellipsis = std::max(widest_ellipsis, count);
      std::ranges::copy(broadcast_labels(count), std::back_inserter(labels));
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      call.fail(ErrorKind::value, fmt::format("the subscripts '{}' hold more than letters and one ellipsis", term));
    }
  }
  if (ndim ? std::ssize(labels) != *ndim : dots == std::string_view::npos && widest_ellipsis > 0)
    call.fail(ErrorKind::value, fmt::format("the subscripts '{}' do not name each axis", term));
  return labels;
}

TypeTracer magnitudes(const Call& call, const Operand& x) {
  const TypeTracer array = call.array(x);
  return abs(astype(array, inexact_or_float64(array.dtype())));
}

}  // namespace

TypeTracer matmul(const Operand& a, const Operand& b) {
  const Call call("matmul", {a, b});
  Labelled left{call.array(a), {}};
  Labelled right{call.array(b), {}};
  Labels wanted = broadcast_labels(std::max({left.array.ndim(), right.array.ndim(), 2}) - 2);
  for (Labelled* each : {&left, &right}) {
    require_ndim(call, each->array, 1, each->array.ndim(), "an operand");
    each->labels = broadcast_labels(std::max(each->array.ndim() - 2, 0));
  }
  if (left.array.ndim() > 1) left.labels.push_back(wanted.emplace_back('i'));
  left.labels.push_back('k');
  right.array = matched(call, right.array, static_cast<int>(right.labels.size()), left.array.shape().back());
  right.labels.push_back('k');
  if (right.array.ndim() > 1) right.labels.push_back(wanted.emplace_back('j'));
  return contract(call, {left, right}, wanted);
}

TypeTracer tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                     const std::vector<int>& b_axes) {
  const Call call("tensordot", {a, b});
  Labelled left{call.array(a), Labels(call.array(a).ndim())};
  Labelled right{call.array(b), broadcast_labels(call.array(b).ndim())};
  std::iota(left.labels.begin(), left.labels.end(), 0);
  if (resolve_axes(call.recorder(), a_axes, left.array.ndim()).size() !=
      resolve_axes(call.recorder(), b_axes, right.array.ndim()).size())
    call.fail(ErrorKind::value, "needs as many axes of each operand");
  Labels wanted = left.labels;
  wanted.insert(wanted.end(), right.labels.begin(), right.labels.end());
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    const int own = resolve_axis(call.recorder(), a_axes[i], left.array.ndim());
    const int other = resolve_axis(call.recorder(), b_axes[i], right.array.ndim());
    right.array = matched(call, right.array, other, left.array.shape()[own]);
    std::erase(wanted, own);
    std::erase(wanted, std::exchange(right.labels[other], own));
  }
  return contract(call, {left, right}, wanted);
}

TypeTracer dot(const Operand& a, const Operand& b) {
  const Call call("dot", {a, b});
  const int ndim = call.array(b).ndim();
  if (call.array(a).ndim() == 0 || ndim == 0) return call.array(a) * call.array(b);
  return tensordot(a, b, {-1}, {ndim == 1 ? 0 : -2});
}

TypeTracer vecdot(const Operand& a, const Operand& b, int axis) {
  const Call call("vecdot", {a, b});
  for (const Operand* each : {&a, &b}) require_ndim(call, call.array(*each), 1, call.array(*each).ndim(), "an operand");
  const TypeTracer left = moveaxis(call.array(a), axis, -1);
  const TypeTracer right = moveaxis(call.array(b), axis, -1);
  Labels wanted = broadcast_labels(std::max(left.ndim(), right.ndim()));
  wanted.pop_back();
  return contract(call,
                  {{is_complex(left.dtype()) ? conjugate(left) : left, broadcast_labels(left.ndim())},
                   {matched(call, right, right.ndim() - 1, left.shape().back()), broadcast_labels(right.ndim())}},
                  wanted);
}

TypeTracer outer(const Operand& a, const Operand& b) {
  const Call call("outer", {a, b});
  return ufunc_outer("multiply", with_axis(call, a, std::nullopt).first, with_axis(call, b, std::nullopt).first);
}

TypeTracer cross(const Operand& a, const Operand& b) {
  const Call call("cross", {a, b});
  const auto part = [&](const Operand& x, int which) {
    const TypeTracer vectors = call.array(x);
    require_ndim(call, vectors, 1, vectors.ndim(), "an operand");
    Shape shape = vectors.shape();
    shape.back() = 3;
    return conformed(call, vectors, shape, "the vectors must have three items")[{ellipsis, Size(which % 3)}];
  };
  const auto across = [&](int own) {
    return part(a, own + 1) * part(b, own + 2) - part(a, own + 2) * part(b, own + 1);
  };
  return call.result(stack({across(0), across(1), across(2)}, -1));
}

TypeTracer einsum(std::string_view subscripts, const std::vector<Operand>& operands) {
  const Call call("einsum", operands);
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands))
    call.fail(ErrorKind::value, fmt::format("the subscripts '{}' are not those of {} operands", text, operands.size()));
  std::vector<Labelled> labelled;
  Labels all;
  std::int64_t widest_ellipsis = 0;
  for (const Operand& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const TypeTracer array = call.view(operand, std::vector<Node>());
    labelled.push_back({array, read_labels(call, term, array.ndim(), widest_ellipsis)});
    all.insert(all.end(), labelled.back().labels.begin(), labelled.back().labels.end());
  }
  Labels wanted = broadcast_labels(widest_ellipsis);
  std::ranges::sort(all);
  std::ranges::copy_if(all, std::back_inserter(wanted),
                       [&](int label) { return label > 0 && std::ranges::count(all, label) == 1; });
  if (arrow != std::string::npos)
    wanted = read_labels(call, std::string_view(text).substr(arrow + 2), std::nullopt, widest_ellipsis);
  for (const int label : wanted) {
    if (std::ranges::count(wanted, label) > 1 || !std::ranges::binary_search(all, label))
      call.fail(ErrorKind::value,
                fmt::format("the result's label '{}' is repeated, or in no operand", static_cast<char>(label)));
  }
  return contract(call, std::move(labelled), wanted);
}

TypeTracer matrix_trace(const Operand& x, std::int64_t offset, int axis1, int axis2) {
  const Call call("trace", {x});
  return sum(diagonal(x, offset, axis1, axis2), -1);
}

TypeTracer vector_norm(const Operand& x, double order, const Axes& axes, bool keepdims) {
  const Call call("norm", {x});
  const TypeTracer sizes = magnitudes(call, x);
  const ReduceOptions options{.keepdims = keepdims};
  if (std::isinf(order))
    return order < 0 ? min(sizes, axes, options) : max(sizes, axes, {.keepdims = keepdims, .initial = Scalar(0)});
  if (order == 0) return sum(astype(sizes != 0, sizes.dtype()), axes, options);
  if (order == 1) return sum(sizes, axes, options);
  return power(sum(power(sizes, order), axes, options), 1 / order);
}

TypeTracer matrix_norm(const Operand& x, double order, int row_axis, int column_axis, bool keepdims) {
  const Call call("norm", {x});
  if (std::abs(order) == 2)
    call.fail(ErrorKind::unsupported, "of order 2 needs singular values, which are not compiled");
  if (std::abs(order) != 1 && !std::isinf(order))
    call.fail(ErrorKind::value, fmt::format("matrices have no norm of order {}", order));
  const TypeTracer sums = sum(magnitudes(call, x), std::isinf(order) ? column_axis : row_axis, {.keepdims = true});
  return vector_norm(sums, std::copysign(HUGE_VAL, order), {row_axis, column_axis}, keepdims);
}

}  // namespace tracefuse
