#include "memory_limit.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {
namespace {

// Asking the system takes a thousandth of the time that touching this much does.
constexpr std::size_t smallest_checked = std::size_t{64} << 20U;

struct Usage {
  std::size_t mapped = 0;
  /// The pages of files do not count, since the system can drop them.
  std::size_t held = 0;
};

Usage usage() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::size_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  const std::size_t page = sysconf(_SC_PAGESIZE);
  return {mapped * page, (resident - std::min(resident, of_files)) * page};
}

std::size_t address_space_limit() {
  rlimit cap{};
  return getrlimit(RLIMIT_AS, &cap) == 0 ? cap.rlim_cur : RLIM_INFINITY;
}

}  // namespace

std::size_t control_group_limit(const std::filesystem::path& root) {
  std::size_t lowest = std::numeric_limits<std::size_t>::max();
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_2 = line.starts_with("0::");
    if (!is_version_2 && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path own = line.substr(std::min(line.find('/'), line.size()));
    std::filesystem::path folder = root / (is_version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (const std::filesystem::path& name : own) {
      folder /= name.relative_path();
      // Version 2 writes `max` for none.
      if (std::size_t limit = 0;
          std::ifstream(folder / (is_version_2 ? "memory.max" : "memory.limit_in_bytes")) >> limit)
        lowest = std::min(lowest, limit);
    }
  }
  return lowest;
}

std::size_t memory_limit() {
  static const std::size_t limit = [] {
    struct sysinfo machine{};
    sysinfo(&machine);
    return std::min<std::size_t>(machine.totalram * machine.mem_unit, control_group_limit()) +
           (machine.totalswap * machine.mem_unit);
  }();
  return limit;
}

std::size_t capped_memory_limit() { return std::min(memory_limit(), address_space_limit()); }

std::size_t memory_left() {
  const auto left = [](std::size_t limit, std::size_t used) { return limit - std::min(limit, used); };
  const auto [mapped, held] = usage();
  return std::min(left(memory_limit(), held), left(address_space_limit(), mapped));
}

bool has_memory_for(std::size_t bytes) {
  return bytes < smallest_checked || (bytes <= memory_limit() && usage().held <= memory_limit() - bytes);
}

std::size_t untouched_bytes(void* start, std::size_t bytes) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  std::vector<unsigned char> pages(bytes / page);
  if (mincore(start, pages.size() * page, pages.data()) != 0) return 0;
  return page * std::ranges::count_if(pages, [](unsigned char state) { return (state & 1U) == 0; });
}

void out_of_memory(std::size_t bytes) { throw MemoryError(fmt::format("cannot allocate {} bytes", bytes)); }

}  // namespace tracefuse::detail
