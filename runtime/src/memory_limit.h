#pragma once

#include <cstddef>
#include <filesystem>

// Linux grants more memory than it has, and kills the process that then touches it. So a request is checked first.
namespace tracefuse::detail {

/// The lowest limit of this process's control group and those around it. `root` holds `proc` and `sys`.
std::size_t control_group_limit(const std::filesystem::path& root = "/");
/// What this process could hold if no other needed any, swap included.
std::size_t memory_limit();
/// The same, or a lower cap on its address space, which may change at any time.
std::size_t capped_memory_limit();
/// What that leaves beside all that it holds now.
std::size_t memory_left();
/// Whether that much more fits beside what the process holds. Small requests always do.
bool has_memory_for(std::size_t bytes);
/// Of a mapping, the bytes that have no memory behind them yet.
std::size_t untouched_bytes(void* start, std::size_t bytes);
[[noreturn]] void out_of_memory(std::size_t bytes);

}  // namespace tracefuse::detail
