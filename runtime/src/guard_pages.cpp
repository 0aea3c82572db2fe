#include "tracefuse/runtime/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "divide_up.h"
#include "memory_limit.h"

namespace tracefuse::detail {
namespace {

constexpr int filler = 0xA5;

std::atomic<GuardPages> guarded_side = GuardPages::none;
std::atomic<std::size_t> largest = 0;

}  // namespace

void set_guard_pages(GuardPages side, std::size_t most_bytes) {
  largest = most_bytes;
  guarded_side = side;
}

GuardPages guard_pages() { return guarded_side.load(std::memory_order_relaxed); }

std::shared_ptr<void> allocate_guarded(std::size_t bytes) {
  if (bytes > largest || !has_memory_for(bytes)) out_of_memory(bytes);
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::size_t inside = divide_up(static_cast<std::int64_t>(bytes), page) * page;
  const std::size_t whole = inside + (2 * page);
  void* const mapping = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) out_of_memory(bytes);
  char* const start = static_cast<char*>(mapping) + page;
  std::shared_ptr<void> memory(guard_pages() == GuardPages::before ? start : start + (inside - bytes),
                               [=](void*) { munmap(mapping, whole); });
  if (mprotect(start, inside, PROT_READ | PROT_WRITE) != 0) out_of_memory(bytes);
  std::memset(start, filler, inside);
  return memory;
}

}  // namespace tracefuse::detail
