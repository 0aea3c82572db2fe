#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// What this machine offers, for the command line.
namespace tracefuse::detail {

struct BackendStatus {
  std::string name;
  bool is_available = false;
  /// What it runs on, or why it cannot.
  std::string detail;
};

/// Of those that compute. It loads their libraries to find out.
std::vector<BackendStatus> backend_statuses();

struct CacheStatus {
  std::filesystem::path folder{};
  std::int64_t kernels = 0;
  std::uintmax_t bytes = 0;
  std::uintmax_t most_bytes = 0;
  /// Why nothing is stored there, if so.
  std::string problem{};
};

CacheStatus disk_cache_status();
void clear_disk_cache();

}  // namespace tracefuse::detail
