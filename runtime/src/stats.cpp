#include "tracefuse/runtime/stats.h"

#include <array>
#include <atomic>

namespace tracefuse {
namespace {

constexpr std::array names{"traces", "compiles", "kernel_compiles", "kernel_cache_hits", "kernel_launches"};
std::array<std::atomic<std::int64_t>, names.size()> counts;

}  // namespace

void detail::count(Counter counter) {
  counts.at(static_cast<std::size_t>(counter)).fetch_add(1, std::memory_order_relaxed);
}

std::map<std::string, std::int64_t> stats() {
  // Nothing yet has a disk cache, a second device or a lazy source, so these are zero.
  std::map<std::string, std::int64_t> result{{"disk_cache_hits", 0}, {"transfers", 0}, {"bytes_read", 0}};
  for (std::size_t i = 0; i < names.size(); ++i) result[names.at(i)] = counts.at(i).load();
  return result;
}

}  // namespace tracefuse
