#include "tracefuse/runtime/interrupts.h"

#include <atomic>
#include <utility>

namespace tracefuse::detail {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (const auto check = interrupt_check.load()) check();
}

void InterruptWatch::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now > next_ && std::exchange(next_, now + interrupt_interval).time_since_epoch().count() != 0) check_interrupt();
}

}  // namespace tracefuse::detail
