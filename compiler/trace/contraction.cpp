// Every product of arrays is a contraction, and each pair in one is a stack of matrix products or a sum of products.

#include "contraction.h"

#include <algorithm>
#include <functional>
#include <map>

#include "dense.h"

namespace tracefuse::detail {
namespace {

bool holds(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

int axis_of(const Labels& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

Labels those(const Labels& labels, const std::function<bool(int)>& is_kept) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), is_kept);
  return kept;
}

Labels chained(Labels first, const Labels& second) {
  for (const int label : second) {
    if (!holds(first, label)) first.push_back(label);
  }
  return first;
}

class Contraction {
 public:
  Contraction(const Call& call, DType dtype) : call_(call), dtype_(dtype) {}

  TypeTracer run(std::vector<Labelled> operands, const Labels& wanted) {
    for (Labelled& operand : operands) operand = with_distinct_labels(operand);
    for (const Labelled& operand : operands) measure(operand);
    for (Labelled& operand : operands) operand = fitted(operand);
    while (operands.size() > 1) {
      const auto [first, second] = best_pair(operands, wanted);
      operands[first] = product_of(operands[first], operands[second], kept_of(operands, first, second, wanted));
      operands.erase(operands.begin() + static_cast<std::ptrdiff_t>(second));
    }
    const Labelled total = summed(operands[0], wanted);
    return arranged(total, wanted);
  }

  [[nodiscard]] TypeTracer view(const Labelled& operand, const Labels& wanted) const {
    const Labelled x = with_distinct_labels(operand);
    std::vector<int> order(wanted.size());
    std::ranges::transform(wanted, order.begin(), [&](int label) { return axis_of(x.labels, label); });
    return transpose(x.array, order);
  }

 private:
  [[nodiscard]] Labelled with_distinct_labels(Labelled x) const {
    for (int second = 0; second < std::ssize(x.labels); ++second) {
      const int first = axis_of(x.labels, x.labels[second]);
      if (first == second) continue;
      Shape shape = x.array.shape();
      shape[second] = shape[first];
      const TypeTracer square = conformed(call_, x.array, shape, "axes with one label must be equally long");
      x.labels.erase(x.labels.begin() + second);
      return with_distinct_labels({moveaxis(diagonal(square, 0, first, second), -1, first), x.labels});
    }
    return x;
  }

  void measure(const Labelled& x) {
    for (std::size_t axis = 0; axis < x.labels.size(); ++axis) {
      Size& size = sizes_.try_emplace(x.labels[axis], 1).first->second;
      if (call_.recorder().is_one(size)) size = x.array.shape()[axis];
    }
  }

  // An axis that would be stretched is left out instead.
  [[nodiscard]] Labelled fitted(const Labelled& x) const {
    Labelled result{x.array, {}};
    Shape own;
    for (std::size_t axis = 0; axis < x.labels.size(); ++axis) {
      const Size size = x.array.shape()[axis];
      if (size != sizes_.at(x.labels[axis]) && call_.recorder().is_one(size)) continue;
      result.labels.push_back(x.labels[axis]);
      own.push_back(size);
    }
    result.array =
        conformed(call_, reshape(astype(x.array, dtype_), own), shape_of(result.labels), "the sizes do not match");
    return result;
  }

  [[nodiscard]] Shape shape_of(const Labels& labels) const {
    Shape shape(labels.size());
    std::ranges::transform(labels, shape.begin(), [&](int label) { return sizes_.at(label); });
    return shape;
  }

  static Labels kept_of(const std::vector<Labelled>& operands, std::size_t first, std::size_t second, Labels needed) {
    for (std::size_t other = 0; other < operands.size(); ++other) {
      if (other != first && other != second) needed = chained(needed, operands[other].labels);
    }
    return those(chained(operands[first].labels, operands[second].labels),
                 [&](int label) { return holds(needed, label); });
  }

  static std::pair<std::size_t, std::size_t> best_pair(const std::vector<Labelled>& operands, const Labels& wanted) {
    std::pair<std::size_t, std::size_t> best{0, 1};
    for (std::size_t second = 1; second < operands.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        if (kept_of(operands, first, second, wanted).size() < kept_of(operands, best.first, best.second, wanted).size())
          best = {first, second};
      }
    }
    return best;
  }

  [[nodiscard]] Labelled summed(const Labelled& x, const Labels& kept) const {
    std::vector<int> axes;
    for (const int label : those(x.labels, [&](int each) { return !holds(kept, each); }))
      axes.push_back(axis_of(x.labels, label));
    if (axes.empty()) return x;
    return {sum(x.array, axes, {.dtype = dtype_}), those(x.labels, [&](int label) { return holds(kept, label); })};
  }

  /// With an axis for each of `labels`, which is 1 long where `x` has none.
  [[nodiscard]] TypeTracer arranged(const Labelled& x, const Labels& labels) const {
    std::vector<int> order;
    Shape shape;
    for (const int label : labels) {
      if (holds(x.labels, label)) order.push_back(axis_of(x.labels, label));
      shape.push_back(holds(x.labels, label) ? sizes_.at(label) : 1);
    }
    return reshape(transpose(x.array, order), shape);
  }

  [[nodiscard]] Labelled product_of(Labelled a, Labelled b, const Labels& kept) const {
    a = summed(a, chained(kept, b.labels));
    b = summed(b, chained(kept, a.labels));
    const Labels rows = those(a.labels, [&](int label) { return !holds(b.labels, label); });
    const Labels columns = those(b.labels, [&](int label) { return !holds(a.labels, label); });
    const Labels inner = those(a.labels, [&](int label) { return !holds(kept, label); });
    if (dtype_ == DType::bool_ || rows.empty() || columns.empty() || inner.empty()) {
      const Labels all = a.labels.size() < b.labels.size() ? chained(b.labels, a.labels) : chained(a.labels, b.labels);
      return summed({arranged(a, all) * arranged(b, all), all}, kept);
    }
    const Labels batch = those(a.labels, [&](int label) { return holds(b.labels, label) && holds(kept, label); });
    const auto matrices = [&](const Labelled& x, const Labels& down, const Labels& across) {
      Shape shape = shape_of(batch);
      shape.insert(shape.end(), {product(shape_of(down)), product(shape_of(across))});
      return Expr{&call_.recorder(), call_.read_dense(arranged(x, chained(chained(batch, down), across)))}.reshape(
          shape);
    };
    const Labels labels = chained(chained(batch, rows), columns);
    return {
        call_.result(matrices(a, rows, inner).apply(Op::matmul, matrices(b, inner, columns)).reshape(shape_of(labels))),
        labels};
  }

  const Call& call_;
  DType dtype_;
  std::map<int, Size> sizes_;
};

}  // namespace

TypeTracer contract(const Call& call, std::vector<Labelled> operands, const Labels& wanted) {
  std::vector<Operand> arrays;
  arrays.reserve(operands.size());
  for (const Labelled& operand : operands) arrays.emplace_back(operand.array);
  const DType dtype = result_dtype(call, arrays);
  // With nothing to multiply or add, NumPy gives a view.
  if (operands.size() == 1 && std::ranges::all_of(operands[0].labels, [&](int label) { return holds(wanted, label); }))
    return Contraction(call, dtype).view(operands[0], wanted);
  const TypeTracer result =
      Contraction(call, dtype == DType::float16 ? DType::float32 : dtype).run(std::move(operands), wanted);
  return call.result(astype(result, dtype));
}

}  // namespace tracefuse::detail
