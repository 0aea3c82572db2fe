#include "tracefuse/runtime/rows.h"

#include <algorithm>
#include <cstring>

#include "../cuda/gpu.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/selection.h"

namespace tracefuse::detail {
namespace {

using Form = Type::Form;

Buffer flat(const Buffer& buffer) { return buffer.shape.size() == 1 ? buffer : reshaped(buffer, {buffer.count()}); }

void slice_parts(const Type& type, Range items, std::span<Buffer> parts) {
  if (type.form() == Form::regular)
    items = {items.start * type.size().constant_term(), items.count * type.size().constant_term()};
  const bool has_buffer = type.form() != Form::regular && type.form() != Form::record;
  if (has_buffer && !parts[0].is_absent())
    parts[0] = subrange(flat(parts[0]), items.start, items.count + (type.form() == Form::var ? 1 : 0));
  if (type.form() == Form::var) return;
  std::size_t next = has_buffer ? 1 : 0;
  for (const Type& content : type.contents()) {
    slice_parts(content, items, parts.subspan(next));
    next += count_parts(content);
  }
}

Buffer concatenate_buffers(const std::vector<Buffer>& pieces, std::size_t axis) {
  std::vector<std::int64_t> shape = pieces[0].shape;
  shape[axis] = 0;
  for (const Buffer& piece : pieces) shape[axis] += piece.shape[axis];
  Buffer result = Buffer::allocate(pieces[0].dtype, shape, pieces[0].device);
  Buffer window = result;
  for (const Buffer& piece : pieces) {
    window.shape = piece.shape;
    if (result.device.is_host()) {
      copy_items(window, piece);
    } else if (piece.count() > 0) {
      const Buffer packed = piece.is_contiguous() ? piece : gathered(piece, Selection::whole(piece.shape));
      const std::int64_t run = piece.shape[axis] * result.strides[axis];
      const std::int64_t runs = piece.count() * item_size(piece.dtype) / run;
      Gpu& gpu = Gpu::of(result.device);
      for (std::int64_t i = 0; i < runs; ++i) {
        gpu.copy(static_cast<char*>(window.data) + (i * shape[axis] * result.strides[axis]),
                 static_cast<const char*>(packed.data) + (i * run), run);
      }
      gpu.hold({packed.owner});
    }
    window.data = static_cast<char*>(window.data) + (piece.shape[axis] * result.strides[axis]);
  }
  return result;
}

// Replaces each piece's range of lists by that of their items.
Buffer concatenate_offsets(const std::vector<Buffer>& pieces, std::vector<Range>& ranges) {
  std::int64_t rows = 0;
  for (const Range& range : ranges) rows += range.count;
  Buffer result = Buffer::allocate(DType::int64, {rows + 1});
  auto* next = static_cast<std::int64_t*>(result.data);
  *next = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Buffer offsets = transferred(pieces[i], {});
    visit_dtype(offsets.dtype, [&]<class T>(T) {
      const std::span<const T> own(static_cast<const T*>(offsets.data), offsets.count());
      ranges[i] = {static_cast<std::int64_t>(own.front()), static_cast<std::int64_t>(own.back() - own.front())};
      const std::int64_t shift = *next - ranges[i].start;
      for (const T each : own.subspan(1)) *++next = static_cast<std::int64_t>(each) + shift;
    });
  }
  if (pieces[0].device.is_host()) return result;
  Buffer uploaded = transferred(result, pieces[0].device);
  uploaded.ends = {0, *next};
  return uploaded;
}

void concatenate_parts(const Type& type, std::span<const Array> pieces, std::vector<Range> ranges,
                       std::vector<Buffer>& parts) {
  if (type.form() == Form::regular) {
    for (Range& each : ranges)
      each = {each.start * type.size().constant_term(), each.count * type.size().constant_term()};
  } else if (type.form() != Form::record && pieces[0].parts()[parts.size()].is_absent()) {
    parts.push_back(pieces[0].parts()[parts.size()]);
  } else if (type.form() != Form::record) {
    const std::int64_t extra = type.form() == Form::var ? 1 : 0;
    std::vector<Buffer> own;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Buffer buffer = flat(pieces[i].parts()[parts.size()]);
      if (ranges[i].start < 0 || ranges[i].count < 0 || ranges[i].start + ranges[i].count + extra > buffer.count())
        throw ValueError("the offsets of a piece of an array decrease, or overrun its content");
      own.push_back(subrange(buffer, ranges[i].start, ranges[i].count + extra));
    }
    parts.push_back(extra == 1 ? concatenate_offsets(own, ranges) : concatenate_buffers(own, 0));
  }
  for (const Type& content : type.contents()) concatenate_parts(content, pieces, ranges, parts);
}

}  // namespace

Array placeholder(const Type& type) {
  if (type.kind() == Kind::awkward) return {type, std::vector(count_parts(type), Buffer{.device = type.device()})};
  std::vector<std::int64_t> shape;
  for (const Size& size : type.shape()) shape.push_back(size.constant_term());
  return Array(Buffer::borrow(nullptr, type.dtype(), std::move(shape), type.device()));
}

Type with_length(const Type& type, const Size& length) {
  return Type::regular(length, type.content()).with_kind(type.kind()).on(type.device());
}

Array slice_rows(const Array& array, std::int64_t first, std::int64_t count) {
  std::vector<Buffer> parts = array.parts();
  slice_parts(array.type().content(), {first, count}, parts);
  return {with_length(array.type(), count), std::move(parts)};
}

Array concatenate_arrays(std::span<const Array> pieces, std::size_t axis) {
  const Type& type = pieces.front().type();
  std::vector<Buffer> parts;
  if (type.kind() != Kind::awkward) {
    for (const Array& piece : pieces) parts.push_back(piece.parts()[0]);
    return Array(concatenate_buffers(parts, axis));
  }
  std::vector<Range> ranges;
  std::int64_t length = 0;
  for (const Array& piece : pieces) length += ranges.emplace_back(Range{0, piece.shape()[0]}).count;
  concatenate_parts(type.content(), pieces, std::move(ranges), parts);
  return {with_length(type, length), std::move(parts)};
}

}  // namespace tracefuse::detail
