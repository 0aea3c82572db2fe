#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>

#include "../views.h"
#include "reference.h"
#include "tracefuse/ir/evaluate.h"

namespace tracefuse::detail::reference {
namespace {

template <class T>
Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>> as_eigen(const Buffer& buffer) {
  return {static_cast<T*>(buffer.data), buffer.count()};
}

// False for the ops whose edge cases Eigen defines otherwise than NumPy.
template <class T>
bool arithmetic(const Call& call, const Buffer& result) {
  const auto a = as_eigen<T>(call.operands.front());
  const auto b = as_eigen<T>(call.operands.back());
  auto out = as_eigen<T>(result);
  switch (call.node.op) {
    case Op::add: out = a + b; return true;
    case Op::subtract: out = a - b; return true;
    case Op::multiply: out = a * b; return true;
    case Op::divide: out = a / b; return true;
    case Op::absolute: out = a.abs(); return true;
    default: return false;
  }
}

Buffer elementwise(const Call& call) {
  Buffer result = call.allocate();
  if (result.dtype == DType::float32 && arithmetic<float>(call, result)) return result;
  if (result.dtype == DType::float64 && arithmetic<double>(call, result)) return result;
  std::vector<Scalar> items(call.operands.size());
  for (std::int64_t i = 0; i < result.count(); ++i) {
    std::ranges::transform(call.operands, items.begin(), [&](const Buffer& operand) { return item_at(operand, i); });
    if (call.node.op == Op::check && !items[1].as<bool>()) {
      const std::string place = items.size() > 2 ? " at row " + items[2].str() : "";
      call.node.fail(call.node.failure.kind, call.node.failure.message + place);
    }
    set(result, i, evaluate(call.node.op, result.dtype, items));
  }
  return result;
}

Buffer transposed(const Buffer& source, const std::vector<std::int64_t>& axes) {
  Buffer view = source;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    view.shape[axis] = source.shape[axes[axis]];
    view.strides[axis] = source.strides[axes[axis]];
  }
  return packed_copy(view);
}

// One position after another, so that the last of equal ones wins.
Buffer update(const Call& call) {
  const Node& node = call.node;
  const Buffer& values = call.operands[1];
  Buffer result = packed_copy(call.operands[0]);
  for (std::int64_t i = 0; i < values.count(); ++i) {
    std::int64_t rest = i;
    std::int64_t offset = 0;
    bool is_none = false;
    for (std::size_t axis = values.shape.size(); axis-- > 0; rest /= values.shape[axis]) {
      const std::int64_t own = rest % values.shape[axis];
      const std::int64_t position = node.integers[axis] == 0
                                        ? integer_at(call.operands[2], own)
                                        : call.frame.evaluate(node.sizes[axis]) + (own * node.integers[axis]);
      is_none = is_none || position < 0;
      offset += position * result.strides[axis];
    }
    if (!is_none) item_at(values, i).store(static_cast<char*>(result.data) + offset);
  }
  return result;
}

// Unsigned sums wrap, as NumPy's integers do.
template <class T>
Buffer matmul(const Call& call) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, long double>;
  using Matrices = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
  Buffer result = call.allocate();
  const auto matrix = [](const Buffer& buffer, std::int64_t number) {
    const std::int64_t rows = buffer.shape.end()[-2];
    return Matrices(static_cast<T*>(buffer.data) + (number * rows * buffer.shape.back()), rows, buffer.shape.back());
  };
  for (std::int64_t number = 0; number * matrix(result, 0).size() < result.count(); ++number) {
    const auto wide = [&](const Buffer& operand) { return matrix(operand, number).template cast<Wide>(); };
    // Eigen would step through a null pointer.
    if (call.operands[0].shape.back() == 0) matrix(result, number).setZero();
    else matrix(result, number) = wide(call.operands[0]).lazyProduct(wide(call.operands[1])).template cast<T>();
  }
  return result;
}

/// The real or the imaginary parts of complex numbers, where they are.
Buffer component(Buffer numbers, bool is_imaginary) {
  numbers.dtype = component_dtype(numbers.dtype);
  if (is_imaginary) numbers.data = static_cast<char*>(numbers.data) + item_size(numbers.dtype);
  return numbers;
}

Buffer complex(const Call& call) {
  Buffer result = call.allocate();
  copy_items(component(result, false), call.operands[0]);
  copy_items(component(result, true), call.operands[1]);
  return result;
}

Buffer gather(const Call& call) {
  Buffer result = call.allocate();
  const std::int64_t width = result.count() == 0 ? 1 : result.count() / result.shape[0];
  const Scalar nothing = Scalar(call.node.type.is_index() ? -1 : 0).cast(result.dtype);
  for (std::int64_t i = 0; i < result.count(); ++i) {
    const std::int64_t row = integer_at(call.operands[1], i / width);
    set(result, i, row < 0 ? nothing : item_at(call.operands[0], (row * width) + (i % width)));
  }
  return result;
}

// The number of entries before the value, in an order with NaN last.
Scalar search(const Buffer& table, const Scalar& value, bool right) {
  const auto precedes = [](const Scalar& a, const Scalar& b) {
    return evaluate(Op::less, DType::bool_, std::array{a, b}).as<bool>() ||
           (std::isnan(b.as<double>()) && !std::isnan(a.as<double>()));
  };
  std::int64_t low = 0;
  for (std::int64_t high = table.count(); low < high;) {
    const std::int64_t middle = (low + high) / 2;
    if (right ? !precedes(value, item_at(table, middle)) : precedes(item_at(table, middle), value)) low = middle + 1;
    else high = middle;
  }
  return Scalar(low);
}

// NumPy's rule: the first NaN, or else the first of the best.
std::int64_t find_best(Reducer reducer, const Buffer& values, std::int64_t first, std::int64_t count) {
  std::int64_t best = count == 0 ? -1 : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    std::array pair{item_at(values, first + i), item_at(values, first + best)};
    if (std::isnan(pair[0].as<double>())) return i;
    if (reducer == Reducer::argmax) std::swap(pair[0], pair[1]);
    if (evaluate(Op::less, DType::bool_, pair).as<bool>()) best = i;
  }
  return best;
}

Buffer reduce(const Call& call) {
  const std::vector<std::int64_t>& reduced = call.node.integers;
  std::vector<std::int64_t> order;
  std::int64_t width = 1;
  for (std::int64_t axis = 0; axis < std::ssize(call.operands[0].shape); ++axis) {
    if (std::ranges::count(reduced, axis) == 0) order.push_back(axis);
    else width *= call.operands[0].shape[axis];
  }
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Buffer values = transposed(call.operands[0], order);
  const Reducer reducer = call.node.reducer;
  Buffer result = call.allocate();
  for (std::int64_t i = 0; i < result.count(); ++i) {
    set(result, i,
        finds_position(reducer) ? Scalar(find_best(reducer, values, i * width, width))
                                : fold(reducer, values, i * width, width));
  }
  return result;
}

template <class Item>
Buffer generate(const Call& call, Item item) {
  Buffer result = call.allocate();
  for (std::int64_t i = 0; i < result.count(); ++i) set(result, i, item(i));
  return result;
}

}  // namespace

Scalar fold(Reducer reducer, const Buffer& values, std::int64_t first, std::int64_t count) {
  if (reducer == Reducer::sum && is_float(values.dtype)) {
    const long double sum = values.dtype == DType::float32
                                ? as_eigen<float>(values).segment(first, count).cast<long double>().sum()
                                : as_eigen<double>(values).segment(first, count).cast<long double>().sum();
    return Scalar(static_cast<double>(sum)).cast(values.dtype);
  }
  Scalar total = identity(combiner(reducer), values.dtype);
  for (std::int64_t i = first; i < first + count; ++i) {
    total = evaluate(combiner(reducer), values.dtype, std::array{total, item_at(values, i)});
  }
  return total;
}

Buffer evaluate_dense(const Call& call) {
  const Node& node = call.node;
  if (has(node.op, property::view)) return packed_copy(strided_view(node, call.operands[0], call.frame));
  switch (node.op) {
    case Op::constant:
      return generate(call, [&](std::int64_t i) { return node.values[node.fill() != nullptr ? 0 : i]; });
    case Op::size:
      return generate(call, [&](std::int64_t) { return Scalar(node.sizes[0].evaluate(call.frame.sizes).value_or(0)); });
    case Op::as_index:
      return generate(call, [&, end = call.frame.evaluate(node.type.target)](std::int64_t i) {
        const std::int64_t position = integer_at(call.operands[0], i);
        return Scalar(position >= 0 && position < end ? position : -1);
      });
    case Op::search:
      return generate(call, [&](std::int64_t i) {
        return search(call.operands[0], item_at(call.operands[1], i), node.integers[0] != 0);
      });
    case Op::arange:
    case Op::positions: return generate(call, [](std::int64_t i) { return Scalar(i); });
    case Op::real:
    case Op::imag: return packed_copy(component(call.operands[0], node.op == Op::imag));
    case Op::complex: return complex(call);
    case Op::update: return update(call);
    case Op::matmul: return visit_dtype(node.type.dtype, [&]<class T>(T) { return matmul<T>(call); });
    case Op::reduce: return reduce(call);
    case Op::gather: return gather(call);
    default: return elementwise(call);
  }
}

}  // namespace tracefuse::detail::reference
