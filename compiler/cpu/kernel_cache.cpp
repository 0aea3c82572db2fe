#include "kernel_cache.h"

#include <fmt/core.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "../cache/build_id.h"
#include "../cache/disk_cache.h"
#include "../cache/memory_cache.h"
#include "generate.h"
#include "tracefuse/runtime/headroom.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail::cpu {
namespace {

constexpr std::size_t ops_in_name = 3;
constexpr std::size_t digits_in_name = 8;
// A stack, and the heap that glibc maps for a new thread.
constexpr std::size_t bytes_per_thread = std::size_t{160} << 20U;

// Its costliest arithmetic tells a reader of a profile which kernel it is.
std::string symbol_for(const loop::Kernel& kernel, const std::string& key) {
  std::set<std::pair<int, std::string_view>> ops;
  for (const loop::Instruction& each : kernel.instructions) {
    if (each.code == loop::Code::compute && each.is_varying && is_float(each.dtype))
      ops.emplace(-info(each.op).cost, info(each.op).name);
  }
  std::string name = "tracefuse_";
  for (const auto& [cost, op] : std::views::take(ops, ops_in_name)) name += fmt::format("{}_", op);
  return name + key.substr(0, digits_in_name);
}

// The C library decides which math functions have vector forms.
std::string key_for(const loop::Kernel& kernel, const Target& target) {
  return digest(fmt::format("{} glibc {} {} {} {}\n{}", build_id(), gnu_get_libc_version(), target.processor,
                            target.features, target.fast_math, loop::to_text(kernel, false)));
}

}  // namespace

std::vector<CompiledKernel> cached_kernels(const std::vector<const loop::Kernel*>& kernels, const Target& target) {
  static auto& cache = *new MemoryCache<CompiledKernel>;  // outlives statics, like the JIT
  std::vector<std::string> keys;
  std::map<std::string, CompiledKernel> found;
  std::vector<std::size_t> missing;
  for (const loop::Kernel* kernel : kernels) {
    const std::string& key = keys.emplace_back(key_for(*kernel, target));
    const auto [entry, is_new] = found.try_emplace(key);
    if (!is_new) continue;
    if (auto held = cache.find(key)) entry->second = *std::move(held);
    else if (const auto stored = load_from_disk(key))
      cache.add(key, entry->second = load_kernel(*stored, symbol_for(*kernel, key)));
    else missing.push_back(keys.size() - 1);
  }
  std::ranges::sort(missing, std::greater(), [&](std::size_t i) { return kernels[i]->instructions.size(); });
  const auto compile = [&](std::int64_t task) {
    const loop::Kernel& kernel = *kernels[missing[task]];
    const std::string& key = keys[missing[task]];
    const std::string symbol = symbol_for(kernel, key);
    count(Counter::kernel_compiles);
    const std::string object = object_code(kernel, target, symbol);
    store_on_disk(key, object);
    cache.add(key, found.at(key) = load_kernel(object, symbol));
  };
  // Near a cap on memory, one thread would take the room that another has just found.
  const std::size_t threads = std::min<std::size_t>(missing.size(), thread_count());
  const bool shares =
      threads > 1 && has_headroom(threads * (bytes_per_thread + bytes_to_compile(*kernels[missing[0]])));
  run_tasks(std::ssize(missing), compile, shares ? thread_count() : 1);
  std::vector<CompiledKernel> all(keys.size());
  std::ranges::transform(keys, all.begin(), [&](const std::string& key) { return found.at(key); });
  return all;
}

}  // namespace tracefuse::detail::cpu
