#include "views.h"

#include <utility>

namespace tracefuse::detail {

Buffer strided_view(const Node& view, Buffer source, const Frame& frame) {
  std::vector<std::int64_t> shape = frame.evaluate(view.type.shape);
  if (view.op == Op::reshape) return reshaped(source, std::move(shape));
  const std::vector<std::int64_t> sizes = std::exchange(source.shape, std::move(shape));
  const std::vector<std::int64_t> strides =
      std::exchange(source.strides, std::vector<std::int64_t>(source.shape.size()));
  for (std::size_t axis = 0; axis < sizes.size() && source.count() > 0; ++axis) {
    switch (view.op) {
      case Op::broadcast:
        source.strides[axis + source.shape.size() - sizes.size()] = sizes[axis] == 1 ? 0 : strides[axis];
        break;
      case Op::transpose: source.strides[axis] = strides[view.integers[axis]]; break;
      case Op::restride:
        for (std::size_t own = 0; own < source.shape.size(); ++own)
          source.strides[own] += strides[axis] * view.weight(axis, own);
        break;
      case Op::slice:
        source.data = static_cast<char*>(source.data) + (frame.evaluate(view.sizes[axis]) * strides[axis]);
        source.strides[axis] = strides[axis] * (source.shape[axis] == 1 ? 1 : view.integers[axis]);
        break;
      default: source.strides[axis] = strides[axis];
    }
  }
  return source;
}

void* matrix_address(const Buffer& stack, std::int64_t number) {
  char* address = static_cast<char*>(stack.data);
  for (std::size_t axis = stack.shape.size() - 2; axis-- > 0; number /= stack.shape[axis])
    address += number % stack.shape[axis] * stack.strides[axis];
  return address;
}

}  // namespace tracefuse::detail
