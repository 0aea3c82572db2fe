#include <fmt/core.h>

#include <algorithm>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/interrupts.h"
#include "tracefuse/runtime/npy.h"
#include "tracefuse/runtime/replacement.h"

namespace tracefuse {
namespace {

using detail::Replacement;
using Path = std::filesystem::path;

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
  const std::string header = detail::npy_header_for(array.type().dtype(), array.shape());
  file.append(header.data(), header.size());
  append_items(file, array);
  file.complete();
}

}  // namespace tracefuse
