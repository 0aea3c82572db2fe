#include "kernel_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "tracefuse/runtime/stats.h"

namespace tracefuse::detail::cpu {
namespace {

constexpr std::size_t most_kernels = 1024;

struct Entry {
  CompiledKernel kernel;
  std::uint64_t last_use = 0;
};

struct Cache {
  std::mutex mutex;
  std::unordered_map<std::string, Entry> entries;
  std::uint64_t uses = 0;
};

}  // namespace

CompiledKernel cached_kernel(const loop::Kernel& kernel, const Target& target) {
  static Cache& cache = *new Cache;  // outlives statics, like the JIT
  std::string key = fmt::format("{} {} {}\n{}", target.processor, target.features.empty(), target.fast_math,
                                loop::to_text(kernel, false));
  {
    const std::scoped_lock lock(cache.mutex);
    if (const auto found = cache.entries.find(key); found != cache.entries.end()) {
      count(Counter::kernel_cache_hits);
      found->second.last_use = ++cache.uses;
      return found->second.kernel;
    }
  }
  CompiledKernel compiled = compile_kernel(kernel, target);
  count(Counter::kernel_compiles);
  const std::scoped_lock lock(cache.mutex);
  if (cache.entries.size() >= most_kernels) {
    cache.entries.erase(
        std::ranges::min_element(cache.entries, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  cache.entries.try_emplace(std::move(key), Entry{compiled, ++cache.uses});
  return compiled;
}

}  // namespace tracefuse::detail::cpu
