#include "disk_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/stats.h"
#include "tracefuse/status.h"

namespace tracefuse::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = std::uintmax_t{1} << 30U;
// Listing a full folder costs as much as dozens of compilations, so only the keys that start with this cause a trim.
constexpr std::string_view trimming_keys = "00";
constexpr std::string_view extension = ".kernel";

std::optional<fs::path> named_folder() {
  for (const auto& [variable, below] :
       {std::pair("TRACEFUSE_CACHE_DIR", ""), {"XDG_CACHE_HOME", "tracefuse"}, {"HOME", ".cache/tracefuse"}}) {
    if (const auto start = text_from_environment(variable)) return fs::path(*start) / below / "kernels";
  }
  return std::nullopt;
}

// What is in it gets run, so only the user may be able to write there.
std::optional<fs::path> private_folder() {
  auto folder = named_folder();
  if (!folder) return std::nullopt;
  std::error_code ignored;
  fs::create_directories(folder->parent_path(), ignored);
  mkdir(folder->c_str(), S_IRWXU);
  struct stat status{};
  const bool is_private =
      stat(folder->c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? folder : std::nullopt;
}

std::vector<std::pair<fs::file_time_type, fs::path>> entries_in(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().extension() == extension) entries.emplace_back(entry->last_write_time(ignored), entry->path());
  }
  return entries;
}

// Removes the entries that were used longest ago. Another process may be doing the same.
void trim(const fs::path& folder) {
  auto entries = entries_in(folder);
  std::error_code error;
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, path] : entries) {
    const std::uintmax_t bytes = fs::file_size(path, error);
    if (!error) total += bytes;
    if (total > most_bytes) fs::remove(path, error);
  }
}

}  // namespace

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// An entry is a line with the digest of its key and code, then the code.
std::optional<std::string> load_from_disk(const std::string& key) {
  const auto folder = private_folder();
  if (!folder) return std::nullopt;
  const fs::path path = (*folder / key).concat(extension);
  std::ifstream file(path, std::ios::binary);
  std::string checksum;
  std::ostringstream rest;
  if (!std::getline(file, checksum) || !(rest << file.rdbuf()) || checksum != digest(key + rest.str()))
    return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  count(Counter::disk_cache_hits);
  return rest.str();
}

void store_on_disk(const std::string& key, const std::string& code) {
  static std::atomic<int> stores = 0;
  const auto folder = private_folder();
  if (!folder) return;
  const int number = stores++;
  // Renaming publishes it whole. A draft that a crash leaves behind is trimmed in time, like any entry.
  const fs::path draft = *folder / fmt::format("{}.{}.{}{}", key, getpid(), number, extension);
  const bool is_written = static_cast<bool>(std::ofstream(draft, std::ios::binary) << digest(key + code) << '\n'
                                                                                   << code << std::flush);
  std::error_code ignored;
  if (is_written) fs::rename(draft, (*folder / key).concat(extension), ignored);
  fs::remove(draft, ignored);
  if (key.starts_with(trimming_keys)) trim(*folder);
}

CacheStatus disk_cache_status() {
  const auto folder = named_folder();
  if (!folder)
    return {.most_bytes = most_bytes, .problem = "none of TRACEFUSE_CACHE_DIR, XDG_CACHE_HOME and HOME is set"};
  CacheStatus status{.folder = *folder, .most_bytes = most_bytes};
  const bool is_private = private_folder().has_value();
  if (access(folder->c_str(), W_OK) != 0) status.problem = "it cannot be made or written";
  else if (!is_private) status.problem = "another user can write there, so what is in it is not trusted";
  for (const auto& [time, path] : entries_in(*folder)) {
    std::error_code error;
    const std::uintmax_t bytes = fs::file_size(path, error);
    status.kernels += error ? 0 : 1;
    status.bytes += error ? 0 : bytes;
  }
  return status;
}

void clear_disk_cache() {
  const auto folder = named_folder();
  if (!folder) return;
  for (const auto& [time, path] : entries_in(*folder)) fs::remove(path);
}

}  // namespace tracefuse::detail
