#include "tracefuse/runtime/replacement.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "npy/bytes.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse::detail {

// What a link leads to is replaced, not the link.
Replacement::Replacement(const std::filesystem::path& path) : path_(std::filesystem::weakly_canonical(path)) {
  static std::atomic<int> made = 0;
  struct stat earlier{};
  const bool exists = stat(path_.c_str(), &earlier) == 0;
  if (exists && !S_ISREG(earlier.st_mode)) throw ValueError(path.string() + ": it is not a plain file");
  if (exists && access(path_.c_str(), W_OK) != 0) system_refuses("cannot write", path);
  do {
    draft_ = path_.parent_path() / fmt::format(".tracefuse-{}-{}.part", getpid(), made++);
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) system_refuses("cannot write", path);
  if (exists) fchmod(descriptor_, earlier.st_mode & 0777U);
}

Replacement::~Replacement() {
  close(descriptor_);
  if (!is_complete_) unlink(draft_.c_str());
}

void Replacement::append(const void* data, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t written = write(descriptor_, static_cast<const char*>(data) + done, count - done);
    if (written < 0 && errno != EINTR) system_refuses("cannot write", path_);
    if (written > 0) done += written;
  }
}

void Replacement::complete() {
  is_complete_ = fsync(descriptor_) == 0 && rename(draft_.c_str(), path_.c_str()) == 0;
  if (!is_complete_) system_refuses("cannot write", path_);
}

}  // namespace tracefuse::detail
