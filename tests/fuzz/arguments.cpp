#include "arguments.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tracefuse/ir/errors.h"

namespace tracefuse::fuzzing {
namespace {

constexpr std::array<std::int64_t, 8> lengths{3, 0, 1, 2, 5, 4, 17, 35};
constexpr std::int64_t most_items = 20'000;

void set(const Buffer& buffer, std::int64_t position, std::int64_t value) {
  Scalar(value).cast(buffer.dtype).store(static_cast<char*>(buffer.data) + (position * item_size(buffer.dtype)));
}

}  // namespace

std::uint8_t ArrayMaker::next() { return bytes_.empty() ? 0 : bytes_[position_++ % bytes_.size()]; }

std::int64_t ArrayMaker::perhaps_wrong(std::int64_t right) {
  if (is_careful_ || next() < 240) return right;
  using Limits = std::numeric_limits<std::int64_t>;
  const std::array<std::int64_t, 8> wrong{right - 1, right + 1, right + 99,    -1,
                                          1L << 31,  1L << 60,  Limits::min(), Limits::max()};
  return wrong.at(next() % wrong.size());
}

Buffer ArrayMaker::numbers(DType dtype, std::int64_t count) {
  count = std::clamp<std::int64_t>(perhaps_wrong(count), 0, count + 99);
  const int components = detail::is_complex(dtype) ? 2 : 1;
  Buffer buffer = Buffer::allocate(detail::component_dtype(dtype), {count * components});
  for (std::int64_t i = 0; i < buffer.count(); ++i) set(buffer, i, perhaps_wrong(next() % 4));
  buffer.dtype = dtype;
  buffer.shape = {count};
  buffer.strides = {item_size(dtype)};
  return buffer;
}

void ArrayMaker::add_parts(const Type& type, std::int64_t length, std::vector<Buffer>& parts) {
  if (length < 0 || length > most_items) throw MemoryError("too large to try");
  switch (type.form()) {
    case Type::Form::number: parts.push_back(numbers(type.dtype(), length)); break;
    case Type::Form::opaque: parts.push_back(numbers(DType::int64, length)); break;
    case Type::Form::option: parts.push_back(numbers(DType::bool_, length)); break;
    case Type::Form::regular: length = (type.size() * length).constant_term(); break;
    case Type::Form::record: break;
    case Type::Form::var: {
      const Buffer& offsets = parts.emplace_back(numbers(next() % 4 == 3 ? DType::int32 : DType::int64, length + 1));
      length = next() % 3;
      for (std::int64_t i = 0; i < offsets.count(); ++i) {
        if (i > 0) length += lengths.at(next() % lengths.size());
        set(offsets, i, perhaps_wrong(length));
      }
    }
  }
  for (const Type& content : type.contents()) add_parts(content, length, parts);
}

Array ArrayMaker::make(const Type& type) {
  for (const std::string& name : type.symbols()) sizes_.try_emplace(name, lengths.at(next() % lengths.size()));
  const Type sized = type.on({}).map_sizes([&](const Size& size) { return size.evaluate(sizes_).value(); });
  std::vector<Buffer> parts;
  add_parts(sized, 1, parts);
  if (sized.kind() != Kind::awkward) parts[0] = detail::reshaped(parts[0], Array(sized, parts).shape());
  return {sized, std::move(parts)};
}

}  // namespace tracefuse::fuzzing
