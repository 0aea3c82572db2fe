#pragma once

#include <cstdint>

namespace tracefuse::detail {

inline std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend / divisor) + static_cast<std::int64_t>(dividend % divisor != 0);
}

}  // namespace tracefuse::detail
