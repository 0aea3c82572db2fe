#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace tracefuse::detail {

/// The contents of a file, or of a member of an archive. Thread-safe. No file stays open between reads of plain ones,
/// so thousands can be joined.
class Bytes {
 public:
  /// Copies `count` bytes from `offset` on.
  class Reader {
   public:
    Reader() = default;
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    virtual ~Reader() = default;
    virtual void read(void* to, std::int64_t offset, std::int64_t count) = 0;
  };

  Bytes(std::string name, std::int64_t size) : name_(std::move(name)), size_(size) {}
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  virtual ~Bytes() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// Whether it can only be read forward.
  [[nodiscard]] virtual bool is_sequential() const { return false; }
  /// Throws ValueError if the file has changed.
  [[nodiscard]] virtual std::unique_ptr<Reader> open() const = 0;
  /// Throws ValueError, with the name before the problem.
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  std::string name_;
  std::int64_t size_;
};

std::shared_ptr<const Bytes> file_bytes(const std::filesystem::path& path);
std::shared_ptr<const Bytes> zip_member_bytes(const std::filesystem::path& path, const std::string& member);
/// Throws `filesystem_error` for the present `errno`.
[[noreturn]] void system_refuses(const char* action, const std::filesystem::path& path);

}  // namespace tracefuse::detail
