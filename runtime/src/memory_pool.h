#pragma once

#include <cstddef>
#include <memory>

namespace tracefuse::detail {

/// Uninitialised memory, aligned for any vector. Throws MemoryError unless it can be filled, beside all that was
/// granted before. Large blocks are recycled: on fresh pages, page faults cost more than most kernels.
std::shared_ptr<void> allocate_bytes(std::size_t bytes);
/// The same, for what may never be filled. Only the part that is claimed counts.
std::shared_ptr<void> allocate_room(std::size_t bytes);
void claim_room(void* room, std::size_t first_bytes);

}  // namespace tracefuse::detail
