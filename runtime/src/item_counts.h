#pragma once

#include <cstdint>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/kernel_abi.h"

namespace tracefuse::detail {

/// A count of the items in new lists, with `more` of them. Each is at most `too_many_items`.
inline std::int64_t add_items(std::int64_t count, std::int64_t more) {
  if (more >= too_many_items - count) throw MemoryError("the lists have more items than any memory holds");
  return count + more;
}

}  // namespace tracefuse::detail
