// Reading part of an `.npy` file. It is not mapped: what a stream has read must not stay resident, and a file that
// shrinks must give an error, not a signal.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "../cuda/gpu.h"
#include "header.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/npy.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse {
namespace detail {
namespace {

using Integers = std::vector<std::int64_t>;

// A gap this short is cheaper to read than to skip.
constexpr std::int64_t longest_read_gap = 4096;
constexpr std::int64_t scratch_bytes = 1 << 20;

/// Some of the positions that a key names along one axis.
struct Stretch {
  const AxisKey* key;
  std::int64_t stride;
  std::int64_t first;
  std::int64_t count;

  [[nodiscard]] std::int64_t at(std::int64_t number) const {
    const auto* range = std::get_if<Range>(key);
    return range != nullptr ? range->start + ((first + number) * range->step) : std::get<1>(*key)[first + number];
  }

  /// Counted from the first of them.
  [[nodiscard]] AxisKey relative() const {
    if (const auto* range = std::get_if<Range>(key)) return Range{0, count, range->step};
    Integers positions(count);
    for (std::int64_t i = 0; i < count; ++i) positions[i] = at(i) - at(0);
    return positions;
  }
};

/// Fills packed memory with the items of a box, whose axes are in the file's order. It halves the box until a part is
/// one run of bytes, or is small and dense enough to be read with its gaps.
class BoxReader {
 public:
  BoxReader(const Bytes& bytes, std::int64_t start, DType dtype, bool is_swapped)
      : reader_(bytes.open()), start_(start), dtype_(dtype), is_swapped_(is_swapped) {}

  void read(char* to, const std::vector<Stretch>& box) {
    std::int64_t offset = start_;
    std::int64_t span = item_size(dtype_);
    std::int64_t runs = 1;
    for (const auto& axis : std::views::reverse(box)) {
      const std::int64_t reach = (axis.at(axis.count - 1) - axis.at(0)) * axis.stride;
      if (runs > 1 || reach != (axis.count - 1) * span) runs *= axis.count;
      offset += axis.at(0) * axis.stride;
      span += reach;
    }
    if (runs == 1 && !is_swapped_) reader_->read(to, offset, span);
    else if (span <= scratch_bytes && span - bytes_of(box) <= longest_read_gap * runs) pick(to, box, offset, span);
    else for_halves(to, box, [&](char* half_to, const std::vector<Stretch>& half) { read(half_to, half); });
  }

  void upload(Gpu& gpu, char* to, const std::vector<Stretch>& box) {
    if (bytes_of(box) <= Gpu::pinned_bytes)
      gpu.upload_through_pinned(to, bytes_of(box), [&](void* pinned) { read(static_cast<char*>(pinned), box); });
    else for_halves(to, box, [&](char* half_to, const std::vector<Stretch>& half) { upload(gpu, half_to, half); });
  }

 private:
  [[nodiscard]] std::int64_t bytes_of(const std::vector<Stretch>& box) const {
    std::int64_t bytes = item_size(dtype_);
    for (const Stretch& axis : box) bytes *= axis.count;
    return bytes;
  }

  template <class Visit>
  void for_halves(char* to, std::vector<Stretch> box, Visit visit) const {
    Stretch& axis = *std::ranges::find_if(box, [](const Stretch& each) { return each.count > 1; });
    const std::int64_t count = std::exchange(axis.count, axis.count / 2);
    visit(to, box);
    to += bytes_of(box);
    axis.first += axis.count;
    axis.count = count - axis.count;
    visit(to, box);
  }

  void pick(void* to, const std::vector<Stretch>& box, std::int64_t offset, std::int64_t span) {
    scratch_.resize(std::max(std::ssize(scratch_), span));
    reader_->read(scratch_.data(), offset, span);
    Buffer stored{.data = scratch_.data(), .dtype = dtype_, .swapped = is_swapped_};
    std::vector<AxisKey> keys;
    for (const Stretch& axis : box) {
      stored.strides.push_back(axis.stride);
      keys.push_back(axis.relative());
    }
    const Buffer picked = selected(stored, selection_of(keys));
    copy_items(Buffer::borrow(to, dtype_, picked.shape), picked);
  }

  std::unique_ptr<Bytes::Reader> reader_;
  std::int64_t start_;
  DType dtype_;
  bool is_swapped_;
  std::vector<char> scratch_;
};

const NpyItem& field_of(const Bytes& bytes, const NpyItem& item, const std::string& name) {
  const auto found = std::ranges::find(item.fields, name, &NpyItem::name);
  if (found == item.fields.end()) bytes.refuse(fmt::format("it has no field '{}'", name));
  return *found;
}

std::vector<std::string> field_names(const NpyItem& item) {
  std::vector<std::string> names(item.fields.size());
  std::ranges::transform(item.fields, names.begin(), &NpyItem::name);
  return names;
}

class NpySource final : public BackendArray {
 public:
  NpySource(std::shared_ptr<const Bytes> bytes, const std::vector<std::string>& field) : bytes_(std::move(bytes)) {
    const NpyHeader header = read_header(*bytes_);
    start_ = header.start;
    is_column_major_ = header.is_column_major;
    add_axes(header.shape, header.item.bytes, is_column_major_);
    const NpyItem* item = &header.item;
    for (const std::string& name : field) {
      item = &field_of(*bytes_, *item, name);
      start_ += item->offset;
      add_axes(item->shape, item->bytes, false);
    }
    if (!item->dtype()) throw UnsupportedError(fmt::format("{}: it holds {}", bytes_->name(), describe(*item)));
    is_swapped_ = item->is_swapped();
    type_ = Type::dense({shape_.begin(), shape_.end()}, *item->dtype());
  }

  [[nodiscard]] const Type& type() const override { return type_; }
  [[nodiscard]] IndexingSupport support() const override { return IndexingSupport::outer; }
  [[nodiscard]] bool is_column_major() const override { return is_column_major_; }
  [[nodiscard]] ReadPolicy policy() const override {
    return {bytes_->is_sequential() ? ReadPolicy::Overlap::none : ReadPolicy::Overlap::all, true};
  }

  [[nodiscard]] Array read(const ReadRequest& request) const override {
    const Integers shape = selection_of(request.axes).shape;
    std::vector<Stretch> box;
    Integers stored_shape;
    for (const std::size_t axis : order_) {
      box.push_back({&request.axes[axis], strides_[axis], 0, shape[axis]});
      stored_shape.push_back(shape[axis]);
    }
    const Buffer stored = Buffer::allocate(type_.dtype(), stored_shape, request.device);
    BoxReader reader(*bytes_, start_, stored.dtype, is_swapped_);
    if (request.device.is_host()) {
      reader.read(static_cast<char*>(stored.data), box);
    } else {
      reader.upload(Gpu::of(request.device), static_cast<char*>(stored.data), box);
      count(Counter::transfers);
    }
    Buffer result = stored;
    result.shape = shape;
    for (std::size_t i = 0; i < order_.size(); ++i) result.strides[order_[i]] = stored.strides[i];
    return Array(std::move(result));
  }

 private:
  static std::string describe(const NpyItem& item) {
    if (item.code.find_first_of("SUa") <= 1) return fmt::format("text ({}), not numbers", item.code);
    if (item.code.find_first_of("mM") <= 1) return fmt::format("times ({}); save them as integers", item.code);
    if (!item.code.empty()) return fmt::format("items of {}, which cannot be computed on", item.code);
    return fmt::format("records; name one of the fields {}", fmt::join(field_names(item), ", "));
  }

  void add_axes(const Integers& shape, std::int64_t item_bytes, bool is_column_major) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), shape_.size());
    if (is_column_major) std::ranges::reverse(order);
    shape_.insert(shape_.end(), shape.begin(), shape.end());
    strides_.resize(shape_.size());
    for (const auto& axis : std::views::reverse(order))
      strides_[axis] = std::exchange(item_bytes, item_bytes * shape_[axis]);
    order_.insert(order_.end(), order.begin(), order.end());
  }

  std::shared_ptr<const Bytes> bytes_;
  std::int64_t start_ = 0;
  Integers shape_;
  Integers strides_;
  /// The axes, from the one with the longest stride.
  std::vector<std::size_t> order_;
  bool is_column_major_ = false;
  bool is_swapped_ = false;
  Type type_;
};

std::shared_ptr<const Bytes> bytes_of(const std::filesystem::path& path, const NpyOptions& options) {
  return options.member ? zip_member_bytes(path, *options.member) : file_bytes(path);
}

}  // namespace

Source npy_source(const std::filesystem::path& path, const NpyOptions& options) {
  return std::make_shared<NpySource>(bytes_of(path, options), options.field);
}

std::vector<std::string> npy_fields(const std::filesystem::path& path, const NpyOptions& options) {
  const auto bytes = bytes_of(path, options);
  const NpyHeader header = read_header(*bytes);
  const NpyItem* item = &header.item;
  for (const std::string& name : options.field) item = &field_of(*bytes, *item, name);
  std::vector<std::string> names = field_names(*item);
  std::erase(names, "");  // padding
  return names;
}

std::optional<std::string> structured_npy_header(const std::filesystem::path& path, const NpyOptions& options) {
  NpyHeader header = read_header(*bytes_of(path, options));
  return header.item.code.empty() ? std::optional(std::move(header.text)) : std::nullopt;
}

}  // namespace detail

LazyArray open_npy(const std::filesystem::path& path, const NpyOptions& options) {
  return LazyArray(detail::npy_source(path, options));
}

}  // namespace tracefuse
