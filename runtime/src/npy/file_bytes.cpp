#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "bytes.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {
namespace {

using Path = std::filesystem::path;
using Status = struct stat;

auto identity(const Status& status) {
  return std::tuple(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

class FileReader final : public Bytes::Reader {
 public:
  FileReader(const Bytes& bytes, const Path& path)
      : bytes_(bytes), path_(path), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) system_refuses("cannot open", path);
  }
  ~FileReader() override { close(descriptor_); }

  [[nodiscard]] bool is(const Status& earlier) const {
    Status now{};
    return fstat(descriptor_, &now) == 0 && identity(now) == identity(earlier);
  }

  void read(void* to, std::int64_t offset, std::int64_t count) override {
    for (std::int64_t done = 0; done < count;) {
      const ssize_t got = pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
      if (got == 0) bytes_.refuse("it ends early");
      if (got < 0 && errno != EINTR) system_refuses("cannot read", path_);
      if (got > 0) done += got;
    }
  }

 private:
  const Bytes& bytes_;
  const Path& path_;
  int descriptor_;
};

class FileBytes final : public Bytes {
 public:
  FileBytes(const Path& path, const Status& status)
      : Bytes(path.string(), status.st_size), path_(std::filesystem::absolute(path)), status_(status) {}

  [[nodiscard]] std::unique_ptr<Reader> open() const override {
    auto reader = std::make_unique<FileReader>(*this, path_);
    if (!reader->is(status_)) refuse("it has changed since it was opened; open it again");
    return reader;
  }

 private:
  Path path_;
  Status status_;
};

}  // namespace

void Bytes::refuse(const std::string& problem) const { throw ValueError(name_ + ": " + problem); }

void system_refuses(const char* action, const Path& path) {
  throw std::filesystem::filesystem_error(action, path, std::error_code(errno, std::generic_category()));
}

std::shared_ptr<const Bytes> file_bytes(const Path& path) {
  Status status{};
  if (stat(path.c_str(), &status) != 0) system_refuses("cannot open", path);
  if (!S_ISREG(status.st_mode)) throw ValueError(path.string() + ": it is not a plain file");
  return std::make_shared<FileBytes>(path, status);
}

}  // namespace tracefuse::detail
