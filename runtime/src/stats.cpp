#include "tracefuse/runtime/stats.h"

#include <array>
#include <atomic>

namespace tracefuse {
namespace {

constexpr std::array names{"traces",          "compiles",        "kernel_compiles", "kernel_cache_hits",
                           "disk_cache_hits", "kernel_launches", "cuda_launches",   "host_waits",
                           "transfers",       "bytes_read"};
std::array<std::atomic<std::int64_t>, names.size()> counts;

}  // namespace

void detail::count(Counter counter, std::int64_t amount) {
  counts.at(static_cast<std::size_t>(counter)).fetch_add(amount, std::memory_order_relaxed);
}

std::map<std::string, std::int64_t> stats() {
  std::map<std::string, std::int64_t> result;
  for (std::size_t i = 0; i < names.size(); ++i) result[names.at(i)] = counts.at(i).load();
  return result;
}

}  // namespace tracefuse
