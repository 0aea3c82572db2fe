#include "progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace tracefuse::detail {
namespace {

constexpr std::chrono::milliseconds first_delay(500);
constexpr std::chrono::milliseconds interval(100);
constexpr int width = 30;
constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string label, bool is_wanted)
    : label_(std::move(label)), is_on_(is_wanted && isatty(STDERR_FILENO) != 0), next_(start_ + first_delay) {}

Progress::~Progress() {
  if (is_drawn_) std::fputs(erase_line, stderr);
}

void Progress::show(double done) {
  const Clock::time_point now = Clock::now();
  if (!is_on_ || now < next_) return;
  next_ = now + interval;
  is_drawn_ = true;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const std::string left = done > 0 ? fmt::format(", {:.0f} s left", seconds * (1 - done) / done) : "";
  const std::string bar(static_cast<std::size_t>(done * width), '#');
  std::fputs(fmt::format("{}{} [{:<{}}] {:.0f}%{}", erase_line, label_, bar, width, 100 * done, left).c_str(), stderr);
}

}  // namespace tracefuse::detail
