#include "terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "tracefuse/ir/plain_text.h"
#include "tracefuse/runtime/environment.h"

namespace tracefuse::cli {
namespace {

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && detail::text_from_environment("TERM") != "dumb"; }

std::string styled(int descriptor, std::string_view style, std::string_view text) {
  const bool has_colours = is_terminal(descriptor) && !detail::text_from_environment("NO_COLOR");
  return has_colours ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

// A message may quote a file, whose control characters must not steer the terminal.
std::string printable(std::string_view message) {
  std::string text(message);
  std::ranges::replace_if(text, [](char c) { return detail::is_control(c) && c != '\n'; }, ' ');
  return text;
}

}  // namespace

void print(std::string_view data) {
  show_status({});
  if (std::fwrite(data.data(), 1, data.size(), stdout) != data.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void print_code(std::string_view code) {
  if (!is_terminal(STDOUT_FILENO)) {
    print(code);
    return;
  }
  std::string text;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, code.find('\n'));
    std::size_t comment = line.starts_with("# ") ? 0 : line.size();
    for (const char* mark : {"  # ", "  @ ", "  ; ", "  // "}) comment = std::min(comment, line.find(mark));
    text += std::string(line.substr(0, comment)) +
            (comment < line.size() ? styled(STDOUT_FILENO, "2", line.substr(comment)) : "") + "\n";
    code.remove_prefix(std::min(line.size() + 1, code.size()));
  }
  print(text);
}

void note(std::string_view message) {
  show_status({});
  std::fputs((styled(STDERR_FILENO, "2", printable(message)) + "\n").c_str(), stderr);
}

void print_error(std::string_view message) {
  show_status({});
  std::fputs(fmt::format("tracefuse: {} {}\n", styled(STDERR_FILENO, "1;31", "error:"), printable(message)).c_str(),
             stderr);
}

void show_status(std::string_view activity) {
  static bool is_shown = false;
  if ((activity.empty() && !is_shown) || !is_terminal(STDERR_FILENO)) return;
  is_shown = !activity.empty();
  std::fputs(fmt::format("\r\x1b[K{}", printable(activity)).c_str(), stderr);
}

}  // namespace tracefuse::cli
