#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tracefuse {

/// Counts of this process's work so far, by name.
[[nodiscard]] std::map<std::string, std::int64_t> stats();

namespace detail {
enum class Counter : std::uint8_t {
  traces,
  compiles,
  kernel_compiles,
  kernel_cache_hits,
  disk_cache_hits,
  kernel_launches,
  cuda_launches,
  host_waits,
  transfers,
  bytes_read
};

void count(Counter counter, std::int64_t amount = 1);
}  // namespace detail

}  // namespace tracefuse
