#pragma once

#include <filesystem>
#include <string_view>

namespace tracefuse::detail {

/// A new file beside `path`, which takes its place once it is complete, and is otherwise removed.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  void append(const void* data, std::size_t count);
  void append(std::string_view text) { append(text.data(), text.size()); }
  /// For a library that writes by name.
  [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }
  void complete();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
  bool is_complete_ = false;
};

}  // namespace tracefuse::detail
