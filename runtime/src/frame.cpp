#include <fmt/core.h>

#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

std::int64_t Frame::evaluate(const Size& size) const {
  const auto value = size.evaluate(sizes);
  if (!value) raise(ErrorKind::internal, fmt::format("the size {} is used before it is known", size.str()));
  if (*value < 0) throw ValueError(negative_size_message(size, *value));
  return *value;
}

std::vector<std::int64_t> Frame::evaluate(const Shape& shape) const {
  std::vector<std::int64_t> result;
  result.reserve(shape.size());
  for (const Size& size : shape) result.push_back(evaluate(size));
  return result;
}

}  // namespace tracefuse::detail
