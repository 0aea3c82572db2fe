#include "tracefuse/runtime/interrupts.h"

#include <atomic>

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
  if (now <= next_) return;
  const bool is_first_poll = next_ == std::chrono::steady_clock::time_point();
  next_ = now + interrupt_interval;
  if (!is_first_poll) check_interrupt();
}

}  // namespace tracefuse::detail
