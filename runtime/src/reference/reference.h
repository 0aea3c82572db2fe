#pragma once

#include <cstdint>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse::detail::reference {

/// A node and its operands' buffers, each row-major in the host's byte order.
struct Call {
  const Module& module;
  const Node& node;
  std::vector<Buffer> operands;
  Frame& frame;

  [[nodiscard]] Buffer allocate() const { return Buffer::allocate(node.type.dtype, frame.evaluate(node.type.shape)); }
};

inline void set(const Buffer& buffer, std::int64_t position, const Scalar& value) {
  value.store(static_cast<char*>(buffer.data) + (position * item_size(buffer.dtype)));
}

/// Any reducer but those that find a position.
Scalar fold(Reducer reducer, const Buffer& values, std::int64_t first, std::int64_t count);

Buffer evaluate_dense(const Call& call);
Buffer evaluate_ragged(const Call& call);

}  // namespace tracefuse::detail::reference
