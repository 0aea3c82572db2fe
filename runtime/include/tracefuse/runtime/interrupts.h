#pragma once

#include <chrono>

namespace tracefuse::detail {

/// The check is called about this often, on the thread that called a program. It may throw, to stop that.
constexpr std::chrono::milliseconds interrupt_interval(50);
void set_interrupt_check(void (*check)());
void check_interrupt();

/// Makes the check once an interval has passed, so that a short call never does.
class InterruptWatch {
 public:
  void poll();

 private:
  std::chrono::steady_clock::time_point next_{};
};

}  // namespace tracefuse::detail
