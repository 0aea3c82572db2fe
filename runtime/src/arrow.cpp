#include "tracefuse/runtime/arrow.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <string_view>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/limits.h"

namespace tracefuse {
namespace {

// The format of each dtype, in their order.
constexpr std::string_view number_formats = "bcsilCSILfge";

// No memory holds more, and with this bound no position of a byte overflows.
constexpr std::int64_t most_items = std::int64_t{1} << 56U;

bool has_valid_extent(const ArrowArray& array) {
  return std::min(array.offset, array.length) >= 0 && std::max(array.offset, array.length) <= most_items;
}

/// Some items of one Arrow array.
struct Items {
  const ArrowSchema& schema;
  const ArrowArray& array;
  /// From the start of its buffers.
  std::int64_t first;
  std::int64_t length;
  int depth = 0;

  void require(bool holds, const char* problem) const {
    if (!holds) throw ValueError(fmt::format("the Arrow field '{}' of format {} {}", name(), schema.format, problem));
  }

  [[nodiscard]] std::string name() const { return schema.name != nullptr ? schema.name : ""; }

  [[nodiscard]] Items child(std::int64_t position, std::int64_t skipped, std::int64_t count) const {
    require(position < schema.n_children && schema.n_children == array.n_children, "has the wrong number of children");
    const ArrowArray& own = *array.children[position];
    require(has_valid_extent(own), "has a child with a negative or vast length or offset");
    require(count <= own.length - skipped, "has a child that is too short");
    require(depth < detail::deepest_nesting, "is nested too deeply");
    return {*schema.children[position], own, own.offset + skipped, count, depth + 1};
  }

  [[nodiscard]] const char* buffer(std::int64_t position) const {
    require(position < array.n_buffers && (length == 0 || array.buffers[position] != nullptr), "lacks a buffer");
    return static_cast<const char*>(array.buffers[position]);
  }

  [[nodiscard]] Buffer view(DType dtype, std::int64_t count) const {
    const char* start = buffer(1);
    Buffer items = Buffer::borrow(start == nullptr ? nullptr : start + (first * item_size(dtype)), dtype, {count});
    items.is_read_only = true;
    return items;
  }

  /// With no `bits`, all are set.
  [[nodiscard]] bool is_set(const char* bits, std::int64_t item) const {
    return bits == nullptr || (static_cast<unsigned char>(bits[(first + item) / 8]) >> ((first + item) % 8) & 1U) != 0;
  }

  [[nodiscard]] Buffer unpacked(const char* bits) const {
    Buffer bytes = Buffer::allocate(DType::bool_, {length});
    for (std::int64_t i = 0; i < length; ++i) static_cast<bool*>(bytes.data)[i] = is_set(bits, i);
    return bytes;
  }
};

Type read_field(const Items& items, std::vector<Buffer>& parts);

Type read_lists(const Items& items, std::vector<Buffer>& parts, DType offsets) {
  // An array with no items need not have even a first offset.
  parts.push_back(items.length == 0 ? Array(std::vector<std::int64_t>{0}).parts()[0]
                                    : items.view(offsets, items.length + 1));
  items.require(items.array.n_children == 1, "has the wrong number of children");
  return Type::var(read_field(items.child(0, 0, items.array.children[0]->length), parts));
}

Type read_content(const Items& items, std::vector<Buffer>& parts) {
  const std::string_view format = items.schema.dictionary != nullptr ? "dictionary" : items.schema.format;
  if (const auto number = number_formats.find(format); format.size() == 1 && number != std::string_view::npos) {
    const auto dtype = static_cast<DType>(number);
    parts.push_back(dtype == DType::bool_ ? items.unpacked(items.buffer(1)) : items.view(dtype, items.length));
    return dtype;
  }
  if (format == "+l" || format == "+L") return read_lists(items, parts, format == "+l" ? DType::int32 : DType::int64);
  if (format.starts_with("+w:")) {
    std::int32_t size = -1;
    items.require(std::from_chars(format.begin() + 3, format.end(), size).ptr == format.end() && size >= 0,
                  "has no valid size");
    items.require(size == 0 || items.first + items.length <= most_items / size, "has a child that is too short");
    return Type::regular(size, read_field(items.child(0, items.first * size, items.length * size), parts));
  }
  if (format == "+s") {
    std::vector<std::string> names;
    std::vector<Type> contents;
    for (std::int64_t position = 0; position < items.schema.n_children; ++position) {
      const Items field = items.child(position, items.first, items.length);
      names.push_back(field.name());
      contents.push_back(read_field(field, parts));
    }
    return Type::record(std::move(names), std::move(contents));
  }
  auto* positions = static_cast<std::int64_t*>(parts.emplace_back(Buffer::allocate(DType::int64, {items.length})).data);
  std::iota(positions, positions + items.length, items.first - items.array.offset);
  if (format == "u" || format == "U") return Type::opaque("string");
  return Type::opaque(format == "z" || format == "Z" ? "bytes" : fmt::format("arrow {}", format));
}

Type read_field(const Items& items, std::vector<Buffer>& parts) {
  const std::string_view format = items.schema.format;
  // Unions, runs and the null type have no bitmap of their own.
  if (items.array.n_buffers == 0 || format.starts_with("+u")) return read_content(items, parts);
  const auto* validity = static_cast<const char*>(items.array.buffers[0]);
  if ((items.schema.flags & ARROW_FLAG_NULLABLE) == 0) {
    // A count of -1 is one that nobody has made.
    for (std::int64_t i = 0; items.array.null_count != 0 && validity != nullptr && i < items.length; ++i)
      items.require(items.is_set(validity, i), "holds nulls, but is not nullable");
    return read_content(items, parts);
  }
  parts.push_back(items.unpacked(validity));
  return Type::option(read_content(items, parts));
}

}  // namespace

Array from_arrow(const ArrowSchema& schema, ArrowArray& array) {
  if (schema.release == nullptr || array.release == nullptr)
    throw ValueError("the Arrow schema or array has been released");
  const Items all{schema, array, array.offset, array.length};
  all.require(has_valid_extent(array), "has a negative or vast length or offset");
  std::vector<Buffer> parts;
  const Type type = Type::regular(array.length, read_field(all, parts)).with_kind(Kind::awkward);
  const std::shared_ptr<ArrowArray> owner(new ArrowArray(array), [](ArrowArray* moved) {
    const std::unique_ptr<ArrowArray> own(moved);
    own->release(own.get());
  });
  array.release = nullptr;
  for (Buffer& part : parts) {
    if (!part.owner) part.owner = owner;
  }
  return {type, std::move(parts)};
}

}  // namespace tracefuse
