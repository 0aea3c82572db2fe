// Copies between strided buffers of the host.

#include <algorithm>
#include <cstring>

#include "tracefuse/runtime/buffer.h"
#include "tracefuse/runtime/threads.h"

namespace tracefuse::detail {
namespace {

constexpr std::int64_t bytes_per_task = 1 << 18;

struct Run {
  char* to;
  const char* from;
  std::int64_t to_stride;
  std::int64_t from_stride;
  std::int64_t count;
};

template <std::size_t Bytes>
void copy_spaced(const Run& run) {
  for (std::int64_t i = 0; i < run.count; ++i)
    std::memcpy(run.to + (i * run.to_stride), run.from + (i * run.from_stride), Bytes);
}

void copy_run(const Run& run, DType dtype, bool swaps) {
  const std::int64_t item = item_size(dtype);
  if (run.to_stride == item && run.from_stride == item) std::memcpy(run.to, run.from, run.count * item);
  else if (item == 1) copy_spaced<1>(run);
  else if (item == 2) copy_spaced<2>(run);
  else if (item == 4) copy_spaced<4>(run);
  else if (item == 8) copy_spaced<8>(run);
  else copy_spaced<16>(run);
  const int component = item_size(component_dtype(dtype));
  for (std::int64_t i = 0; swaps && i < run.count; ++i) {
    char* const first = run.to + (i * run.to_stride);
    for (char* part = first; part < first + item; part += component) std::reverse(part, part + component);
  }
}

void copy_range(const Buffer& to, const Buffer& from, std::int64_t begin, std::int64_t end) {
  const std::int64_t width = to.shape.back();
  while (begin < end) {
    Run run{static_cast<char*>(to.data), static_cast<const char*>(from.data), to.strides.back(), from.strides.back(),
            std::min(end - begin, width - (begin % width))};
    std::int64_t rest = begin;
    for (std::size_t axis = to.shape.size(); axis-- > 0; rest /= to.shape[axis]) {
      run.to += rest % to.shape[axis] * to.strides[axis];
      run.from += rest % to.shape[axis] * from.strides[axis];
    }
    copy_run(run, to.dtype, to.swapped != from.swapped);
    begin += run.count;
  }
}

}  // namespace

void copy_items(const Buffer& to, const Buffer& from) {
  const std::int64_t count = to.count();
  if (to.shape.size() != 1 && to.is_contiguous() && from.is_contiguous()) {
    copy_items(reshaped(to, {count}), reshaped(from, {count}));
    return;
  }
  const std::int64_t step = bytes_per_task / item_size(to.dtype);
  run_tasks((count + step - 1) / step,
            [&](std::int64_t task) { copy_range(to, from, task * step, std::min(count, (task + 1) * step)); });
}

}  // namespace tracefuse::detail
