#include "disk_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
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

/// An open file or folder. It is judged by what was opened, since its name can come to mean another.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int number() const { return number_; }

  /// What is in the cache gets run, so only the user may be able to write it.
  [[nodiscard]] bool is_private() const {
    struct stat status{};
    return fstat(number_, &status) == 0 && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }

  [[nodiscard]] std::string read_all() const {
    std::string text;
    std::array<char, 1 << 14> piece;
    for (ssize_t got = 0; (got = read(number_, piece.data(), piece.size())) > 0;) text.append(piece.data(), got);
    return text;
  }

  [[nodiscard]] bool write_all(std::string_view text) const {
    for (ssize_t put = 0; !text.empty() && (put = write(number_, text.data(), text.size())) > 0;)
      text.remove_prefix(put);
    return text.empty();
  }

 private:
  int number_;
};

Descriptor open_folder() {
  const auto folder = named_folder();
  if (!folder) return Descriptor(-1);
  std::error_code ignored;
  fs::create_directories(folder->parent_path(), ignored);
  mkdir(folder->c_str(), S_IRWXU);
  return Descriptor(open(folder->c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string file_name(const std::string& key) { return key + std::string(extension); }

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
  const Descriptor folder = open_folder();
  if (!folder.is_private()) return std::nullopt;
  const Descriptor file(
      openat(folder.number(), file_name(key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_private()) return std::nullopt;
  const std::string entry = file.read_all();
  std::string code = entry.substr(entry.find('\n') + 1);
  if (entry != digest(key + code) + '\n' + code) return std::nullopt;
  futimens(file.number(), nullptr);
  count(Counter::disk_cache_hits);
  return code;
}

void store_on_disk(const std::string& key, const std::string& code) {
  static std::atomic<int> stores = 0;
  const Descriptor folder = open_folder();
  if (!folder.is_private()) return;
  // Renaming publishes it whole. A draft that a crash leaves behind is trimmed in time, like any entry.
  const std::string draft = file_name(fmt::format("{}.{}.{}", key, getpid(), stores++));
  const Descriptor file(
      openat(folder.number(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.number() < 0) return;
  const std::string entry = digest(key + code) + '\n' + code;
  if (!file.write_all(entry) || renameat(folder.number(), draft.c_str(), folder.number(), file_name(key).c_str()) != 0)
    unlinkat(folder.number(), draft.c_str(), 0);
  if (key.starts_with(trimming_keys)) trim(named_folder().value());
}

CacheStatus disk_cache_status() {
  const auto folder = named_folder();
  if (!folder)
    return {.most_bytes = most_bytes, .problem = "none of TRACEFUSE_CACHE_DIR, XDG_CACHE_HOME and HOME is set"};
  CacheStatus status{.folder = *folder, .most_bytes = most_bytes};
  const bool is_private = open_folder().is_private();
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
