#pragma once

#include <cstddef>

// For libraries that cannot survive a failed allocation, as they meet one under a cap on the address space.
namespace tracefuse::detail {

/// Whether the system would grant so many more bytes now.
bool has_headroom(std::size_t bytes);
/// Frees idle buffers if it would not, and throws MemoryError if that is too little.
void require_headroom(std::size_t bytes);

}  // namespace tracefuse::detail
