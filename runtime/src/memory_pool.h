#pragma once

#include <cstddef>
#include <memory>

namespace tracefuse::detail {

/// Uninitialised memory, aligned for any vector. Throws MemoryError.
/// Large blocks are recycled: on fresh pages, page faults cost more than most kernels.
std::shared_ptr<void> allocate_bytes(std::size_t bytes);
/// Throws MemoryError unless buffers of so many bytes in all could be filled.
void require_memory(std::size_t bytes);

}  // namespace tracefuse::detail
