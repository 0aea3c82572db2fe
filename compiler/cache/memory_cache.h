#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail {

/// The most recently used kernels, by all that their code depends on. Thread-safe.
template <class Code>
class MemoryCache {
 public:
  std::optional<Code> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    count(Counter::kernel_cache_hits);
    found->second.last_use = ++uses_;
    return found->second.code;
  }

  void add(const std::string& key, const Code& code) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= most_kernels)
      entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    entries_.try_emplace(key, Entry{code, ++uses_});
  }

 private:
  static constexpr std::size_t most_kernels = 1024;

  struct Entry {
    Code code;
    std::uint64_t last_use = 0;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace tracefuse::detail
