#include "tracefuse/runtime/buffer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "cuda/gpu.h"
#include "memory_pool.h"
#include "tracefuse/ir/errors.h"

namespace tracefuse {

Buffer Buffer::borrow(const void* data, DType dtype, std::vector<std::int64_t> shape, Device device) {
  std::vector<std::int64_t> strides(shape.size());
  std::int64_t stride = item_size(dtype);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (shape[axis] < 0) throw ValueError(fmt::format("the shape ({}) has a negative size", fmt::join(shape, ", ")));
    if (__builtin_mul_overflow(stride, shape[axis], &stride)) {
      throw MemoryError(fmt::format("an array of shape ({}) is too large", fmt::join(shape, ", ")));
    }
  }
  // Only an argument that a program replaces is written.
  return {const_cast<void*>(data), dtype, std::move(shape), std::move(strides), false, nullptr, device};
}

Buffer Buffer::allocate(DType dtype, std::vector<std::int64_t> shape, Device device) {
  Buffer buffer = borrow(nullptr, dtype, std::move(shape), device);
  const std::size_t bytes = static_cast<std::size_t>(buffer.count()) * item_size(dtype);
  buffer.owner = device.is_host() ? detail::allocate_bytes(bytes) : detail::Gpu::of(device).allocate(bytes);
  buffer.data = buffer.owner.get();
  return buffer;
}

std::int64_t Buffer::count() const {
  std::uint64_t total = 1;
  for (const std::int64_t size : shape) total *= static_cast<std::uint64_t>(size);
  return static_cast<std::int64_t>(total);
}

bool Buffer::is_contiguous() const {
  if (count() == 0) return true;
  std::int64_t expected = item_size(dtype);
  for (std::size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

namespace detail {

Buffer packed_copy(const Buffer& buffer) {
  if (!buffer.device.is_host()) return transferred(buffer, buffer.device);
  Buffer copy = Buffer::allocate(buffer.dtype, buffer.shape);
  copy_items(copy, buffer);
  return copy;
}

std::pair<std::int64_t, std::int64_t> byte_range(const Buffer& buffer) {
  std::int64_t lowest = 0;
  std::int64_t end = item_size(buffer.dtype);
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis)
    (buffer.strides[axis] < 0 ? lowest : end) += (buffer.shape[axis] - 1) * buffer.strides[axis];
  return {lowest, end};
}

bool may_overlap(const Buffer& a, const Buffer& b) {
  if (a.data == nullptr || b.data == nullptr || a.device != b.device || a.count() == 0 || b.count() == 0) return false;
  const std::int64_t distance = reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
  if (byte_range(b).first + distance >= byte_range(a).second || byte_range(b).second + distance <= byte_range(a).first)
    return false;
  // Modulo one of the strides, each buffer lies in a band, and the bands may be apart.
  for (const std::int64_t stride : a.strides) {
    const std::int64_t period = std::abs(stride);
    if (period == 0) continue;
    const auto band = [&](Buffer buffer) {
      std::ranges::replace_if(buffer.strides, [&](std::int64_t each) { return each % period == 0; }, 0);
      return byte_range(buffer);
    };
    const auto [a_begin, a_end] = band(a);
    const auto [b_begin, b_end] = band(b);
    const std::int64_t gap = (((distance + b_begin - a_begin) % period) + period) % period;
    if (gap >= a_end - a_begin && gap + b_end - b_begin <= period) return false;
  }
  return true;
}

// Items are apart if each stride steps over all that the smaller ones reach.
bool may_overlap_itself(const Buffer& buffer) {
  if (buffer.is_contiguous()) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    if (buffer.shape[axis] > 1) axes.emplace_back(std::abs(buffer.strides[axis]), buffer.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t reach = item_size(buffer.dtype);
  for (const auto& [stride, size] : axes) {
    if (stride < reach) return buffer.count() > 0;
    reach += stride * (size - 1);
  }
  return false;
}

Buffer reshaped(const Buffer& buffer, std::vector<std::int64_t> shape) {
  Buffer result = Buffer::borrow(buffer.data, buffer.dtype, std::move(shape), buffer.device);
  if (!buffer.is_contiguous()) throw ValueError("only contiguous memory can be given another shape");
  if (result.count() != buffer.count()) {
    throw ValueError(fmt::format("cannot reshape {} items into ({})", buffer.count(), fmt::join(result.shape, ", ")));
  }
  result.swapped = buffer.swapped;
  result.is_read_only = buffer.is_read_only;
  result.owner = buffer.owner;
  return result;
}

Buffer subrange(const Buffer& buffer, std::int64_t first, std::int64_t count) {
  Buffer result = buffer;
  result.data = static_cast<char*>(buffer.data) + (first * buffer.strides[0]);
  result.shape[0] = count;
  if (count != buffer.shape[0]) result.ends.reset();
  return result;
}

Scalar item_at(const Buffer& buffer, std::int64_t position) {
  if (buffer.ends && (position == 0 || position == buffer.count() - 1))
    return Scalar(position == 0 ? buffer.ends->first : buffer.ends->second).cast(buffer.dtype);
  const int size = item_size(buffer.dtype);
  const char* from =
      static_cast<const char*>(buffer.data) + (position * (buffer.shape.size() == 1 ? buffer.strides[0] : size));
  if (buffer.device.is_host() && !buffer.swapped) return Scalar::load(buffer.dtype, from);
  std::array<char, 8> native{};
  if (buffer.device.is_host()) std::reverse_copy(from, from + size, native.begin());
  else Gpu::of(buffer.device).download(native.data(), from, size);
  return Scalar::load(buffer.dtype, native.data());
}

Layout Layout::of(const Buffer& buffer) {
  Layout layout{.stored = buffer.dtype, .contiguous = buffer.is_contiguous(), .swapped = buffer.swapped};
  if (layout.contiguous) return layout;
  for (int axis = 0; axis < std::ssize(buffer.shape); ++axis) {
    if (buffer.shape[axis] == 1) continue;
    if (buffer.strides[axis] == item_size(buffer.dtype)) layout.unit_axis = axis;
    if (buffer.strides[axis] % item_size(buffer.dtype) != 0) layout.byte_strides = true;
  }
  return layout;
}

}  // namespace detail
}  // namespace tracefuse
