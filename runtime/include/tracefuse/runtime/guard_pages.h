#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// A checked mode, since no sanitizer sees generated code. Each buffer on the host, and a copy of each argument that is
// only read, lies against a page that cannot be touched, so one byte too many ends the process.
namespace tracefuse::detail {

enum class GuardPages : std::uint8_t { none, before, after };

/// For all threads. It is slow, and meant for tests. A buffer of more than `most_bytes` raises MemoryError.
void set_guard_pages(GuardPages side, std::size_t most_bytes = SIZE_MAX);
GuardPages guard_pages();
/// Its bytes are not zeros, so that reading what was never written shows too.
std::shared_ptr<void> allocate_guarded(std::size_t bytes);

}  // namespace tracefuse::detail
