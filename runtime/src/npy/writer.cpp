#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "header.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/execution.h"
#include "tracefuse/runtime/npy.h"

namespace tracefuse {
namespace {

using Path = std::filesystem::path;

/// A new file beside `path`, which takes its place once it is complete, and is otherwise removed.
class Replacement {
 public:
  // What a link leads to is replaced, not the link.
  explicit Replacement(const Path& path) : path_(std::filesystem::weakly_canonical(path)) {
    static std::atomic<int> made = 0;
    struct stat earlier{};
    const bool exists = stat(path_.c_str(), &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode)) throw ValueError(path.string() + ": it is not a plain file");
    if (exists && access(path_.c_str(), W_OK) != 0) detail::system_refuses("cannot write", path);
    do {
      temporary_ = path_.parent_path() / fmt::format(".tracefuse-{}-{}.part", getpid(), made++);
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor_ < 0 && errno == EEXIST);
    if (descriptor_ < 0) detail::system_refuses("cannot write", path);
    if (exists) fchmod(descriptor_, earlier.st_mode & 0777U);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    close(descriptor_);
    if (!is_complete_) unlink(temporary_.c_str());
  }

  void append(const void* data, std::size_t count) {
    for (std::size_t done = 0; done < count;) {
      const ssize_t written = write(descriptor_, static_cast<const char*>(data) + done, count - done);
      if (written < 0 && errno != EINTR) detail::system_refuses("cannot write", path_);
      if (written > 0) done += written;
    }
  }

  void complete() {
    is_complete_ = fsync(descriptor_) == 0 && rename(temporary_.c_str(), path_.c_str()) == 0;
    if (!is_complete_) detail::system_refuses("cannot write", path_);
  }

 private:
  Path path_;
  Path temporary_;
  int descriptor_ = -1;
  bool is_complete_ = false;
};

void append_items(Replacement& file, const LazyArray& array) {
  const std::vector<std::int64_t> shape = array.shape();
  const std::int64_t bytes = detail::Selection{shape}.count() * item_size(array.type().dtype());
  const std::int64_t chunk = detail::LazyAccess::chunk_bytes(array);
  if (bytes > chunk && !shape.empty()) {
    const std::int64_t rows = chunk / (bytes / shape[0]);
    for (std::int64_t first = 0; first < shape[0]; first += std::max<std::int64_t>(rows, 1))
      append_items(file, rows == 0 ? array[first] : array[Slice{first, first + rows}]);
    return;
  }
  detail::check_interrupt();
  const Buffer read = get_duck_array(array).parts()[0];
  const bool is_ready = read.device.is_host() && read.is_contiguous() && !read.swapped;
  const Buffer packed = is_ready ? read : detail::transferred(read, {});
  file.append(packed.data, bytes);
}

}  // namespace

void save_npy(const Path& path, const LazyArray& array) {
  if (array.type().kind() == Kind::awkward)
    throw TypeError(fmt::format("an .npy file holds a dense array, not {}", array.type().declaration()));
  Replacement file(path);
  const std::string header = detail::header_for(array.type().dtype(), array.shape());
  file.append(header.data(), header.size());
  append_items(file, array);
  file.complete();
}

}  // namespace tracefuse
