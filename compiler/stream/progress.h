#pragma once

#include <chrono>
#include <string>

namespace tracefuse::detail {

/// A bar on standard error, if that is a terminal and the work takes a while. It erases itself.
class Progress {
 public:
  Progress(std::string label, bool is_wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// From 0 to 1.
  void show(double done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  bool is_on_;
  bool is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_;
};

}  // namespace tracefuse::detail
