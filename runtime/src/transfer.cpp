// Copies between devices. Each gives a row-major buffer in the host's byte order.

#include <algorithm>

#include "cuda/gpu.h"
#include "tracefuse/runtime/array.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse {
namespace detail {
namespace {

std::size_t bytes_of(const Buffer& buffer) { return buffer.count() * item_size(buffer.dtype); }

Buffer upload(const Buffer& buffer, Device device) {
  Buffer copy = Buffer::allocate(buffer.dtype, buffer.shape, device);
  const Buffer packed = buffer.is_contiguous() && !buffer.swapped ? buffer : packed_copy(buffer);
  Gpu::of(device).upload(copy.data, packed.data, bytes_of(copy));
  count(Counter::transfers);
  return copy;
}

// A strided view comes over as the range of bytes that it spans, and is packed here.
Buffer download(const Buffer& buffer) {
  count(Counter::transfers);
  if (buffer.is_contiguous()) {
    Buffer copy = Buffer::allocate(buffer.dtype, buffer.shape);
    Gpu::of(buffer.device).download(copy.data, buffer.data, bytes_of(copy));
    return copy;
  }
  const auto [lowest, end] = byte_range(buffer);
  const Buffer range = Buffer::allocate(DType::uint8, {end - lowest});
  Gpu::of(buffer.device).download(range.data, static_cast<const char*>(buffer.data) + lowest, end - lowest);
  return packed_copy({static_cast<char*>(range.data) - lowest, buffer.dtype, buffer.shape, buffer.strides});
}

void note_ends(const Type& type, std::span<const Buffer> originals, std::span<Buffer> copies) {
  if (type.form() == Type::Form::var && !originals[0].is_absent() && originals[0].count() > 0)
    copies[0].ends = {integer_at(originals[0], 0), integer_at(originals[0], originals[0].count() - 1)};
  std::size_t next = type.form() == Type::Form::var || type.form() == Type::Form::option ? 1 : 0;
  for (const Type& content : type.contents()) {
    note_ends(content, originals.subspan(next), copies.subspan(next));
    next += count_parts(content);
  }
}

}  // namespace

Buffer transferred(const Buffer& buffer, Device device) {
  if (buffer.device.is_host()) return device.is_host() ? packed_copy(buffer) : upload(buffer, device);
  if (device.is_host()) return download(buffer);
  if (device != buffer.device || !buffer.is_contiguous()) return upload(download(buffer), device);
  Buffer copy = Buffer::allocate(buffer.dtype, buffer.shape, device);
  Gpu::of(device).copy(copy.data, buffer.data, bytes_of(copy));
  return copy;
}

}  // namespace detail

Array to_device(const Array& array, Device device) {
  if (array.type().device() == device || array.type().kind() == Kind::python) return array;
  std::vector<Buffer> parts(array.parts().size());
  std::ranges::transform(array.parts(), parts.begin(), [&](const Buffer& part) {
    return part.is_absent() ? Buffer{.device = device} : detail::transferred(part, device);
  });
  if (!device.is_host()) detail::note_ends(array.type(), array.parts(), parts);
  return {array.type().on(device), std::move(parts)};
}

}  // namespace tracefuse
