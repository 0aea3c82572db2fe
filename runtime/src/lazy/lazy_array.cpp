#include "tracefuse/runtime/lazy_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "subscript.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/rows.h"
#include "tracefuse/runtime/stats.h"

namespace tracefuse {
namespace {

// The axes that keys reach. Those inside a row of Awkward's kind belong to its items.
std::vector<std::int64_t> indexed_shape(const Type& type) {
  std::vector<std::int64_t> shape;
  for (const Size& size : type.shape()) {
    if (size.constant().value_or(-1) < 0) throw TypeError(fmt::format("a source of {} lacks its sizes", type.str()));
    shape.push_back(size.constant_term());
  }
  if (type.kind() == Kind::awkward && shape.empty())
    throw TypeError(fmt::format("a source of {} lacks a length", type.str()));
  if (type.kind() == Kind::awkward) shape.resize(1);
  return shape;
}

Type selected_type(const Type& items, const detail::Selection& selection, Device device) {
  if (items.kind() == Kind::awkward) return detail::with_length(items, selection.shape[0]).on(device);
  return Type::dense({selection.shape.begin(), selection.shape.end()}, items.dtype()).on(device);
}

// A source may be the user's own, and generated code trusts what it is given.
Array checked_read(const BackendArray& source, const ReadRequest& request, const Type& expected) {
  const Array array = source.read(request);
  const Device device = array.type().device();
  if (array.type() != expected.on(device)) {
    throw ValueError(fmt::format("a source of {} gave {} where it was asked for {}", source.type().str(),
                                 array.type().str(), expected.str()));
  }
  std::vector<Buffer> parts = array.parts();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (!request.parts[part]) parts[part] = {.device = device};
    else if (parts[part].is_absent()) throw ValueError("a source left out a buffer");
    else detail::count(detail::Counter::bytes_read, parts[part].count() * item_size(parts[part].dtype));
  }
  // As in a program's arguments, a type that names no device stands for any.
  const bool stays = request.device.is_host() && source.type().device().is_host();
  return to_device({array.type(), std::move(parts)}, stays ? device : request.device);
}

}  // namespace

struct LazyArray::Cache {
  std::mutex mutex;
  std::optional<Array> array;

  std::optional<Array> get() {
    const std::scoped_lock lock(mutex);
    return array;
  }
};

LazyArray::LazyArray(Source source)
    : source_(source ? std::move(source) : throw ValueError("a lazy array needs a source")),
      selection_(detail::Selection::whole(indexed_shape(source_->type()))),
      device_(source_->type().device()) {
  settle_type();
}

std::vector<std::int64_t> LazyArray::shape() const { return detail::placeholder(type_).shape(); }

void LazyArray::settle_type() {
  type_ = selected_type(wrappers_.empty() ? source_->type() : wrappers_.back().output_types()[0], selection_, device_);
}

LazyArray LazyArray::derived() const {
  if (!cache_) return *this;
  if (const auto kept = cache_->get()) return LazyArray(as_source(*kept)).in_chunks_of(chunk_bytes_);
  return cached();
}

LazyArray LazyArray::index(std::span<const LazyKey> keys, Indexing indexing) const {
  if (type_.kind() == Kind::awkward) {
    const Slice* rows = keys.size() == 1 ? std::get_if<Slice>(keys.data()) : nullptr;
    if (rows == nullptr || rows->step != 1) {
      throw UnsupportedError(
          "a lazy array of Awkward's kind takes only fields and a range of rows; "
          "use other keys inside a compiled function");
    }
  }
  LazyArray result = derived();
  detail::apply_subscript(result.selection_, keys, indexing);
  result.settle_type();
  return result;
}

LazyArray LazyArray::transpose(const std::optional<std::vector<int>>& axes) const {
  if (type_.kind() == Kind::awkward) throw TypeError(fmt::format("{} cannot be transposed", type_.str()));
  std::vector<std::size_t> all(selection_.shape.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::size_t> order(all.rbegin(), all.rend());
  if (axes) {
    order.clear();
    for (const int axis : *axes) order.push_back(axis < 0 ? axis + all.size() : axis);
    if (!std::ranges::is_permutation(order, all))
      throw ValueError(fmt::format("({}) does not name each of {} axes once", fmt::join(*axes, ", "), all.size()));
  }
  LazyArray result = derived();
  result.selection_.transpose(order);
  result.settle_type();
  return result;
}

LazyArray LazyArray::cached() const {
  if (cache_ && cache_->get()) return *this;
  LazyArray result = *this;
  result.cache_ = std::make_shared<Cache>();
  return result;
}

LazyArray LazyArray::on(Device device) const {
  LazyArray result = derived();
  result.device_ = device;
  result.settle_type();
  return result;
}

LazyArray LazyArray::in_chunks_of(std::int64_t bytes) const {
  if (bytes < 1) throw ValueError(fmt::format("a chunk cannot have {} bytes", bytes));
  LazyArray result = *this;
  result.chunk_bytes_ = bytes;
  return result;
}

Array get_duck_array(const LazyArray& array) {
  if (array.cache_) {
    if (auto kept = array.cache_->get()) return *kept;
    // No lock is held while the source runs, which may need another, such as Python's.
    LazyArray plain = array;
    plain.cache_.reset();
    const Array read = get_duck_array(plain);
    const std::scoped_lock lock(array.cache_->mutex);
    return array.cache_->array.emplace(array.cache_->array.value_or(read));
  }
  if (!array.wrappers_.empty()) return array.evaluate_(array);
  std::vector<Range> box;
  box.reserve(array.selection_.shape.size());
  for (const std::int64_t size : array.selection_.shape) box.push_back({0, size});
  Array read = detail::LazyAccess::read(array, box, std::vector(detail::count_parts(array.type_), true));
  if (array.type_.kind() == Kind::awkward) return read;
  // An item that stands for several could not be written, and few libraries take a reversed array on a GPU.
  const Buffer& values = read.parts()[0];
  const auto is_odd = [&](std::int64_t stride) { return stride == 0 || (stride < 0 && !values.device.is_host()); };
  if (values.is_contiguous() || std::ranges::none_of(values.strides, is_odd)) return read;
  return Array(detail::gathered(values, detail::Selection::whole(values.shape)));
}

namespace detail {

LazyArray LazyAccess::wrapped(const LazyArray& array, const Graph& wrapper, Array (*evaluate)(const LazyArray&)) {
  LazyArray result = array.derived();
  result.wrappers_.push_back(wrapper);
  result.evaluate_ = evaluate;
  result.settle_type();
  return result;
}

Type LazyAccess::stored_type(const LazyArray& array) {
  return selected_type(array.source_->type(), array.selection_, array.device_);
}

Array LazyAccess::read(const LazyArray& array, std::span<const Range> box, const std::vector<bool>& parts) {
  const BackendArray& source = *array.source_;
  Selection selection = array.selection_;
  for (std::size_t axis = 0; axis < box.size(); ++axis) selection.slice(axis, box[axis]);
  const Type type = selected_type(source.type(), selection, array.device_);
  if (std::ranges::count(parts, true) == 0) return placeholder(type);
  if (type.kind() == Kind::awkward) {
    const Range rows{selection.axes[0].offset, selection.shape[0]};
    return checked_read(source, {{rows}, false, parts, array.device_}, type);
  }
  if (selection.count() == 0) return Array(Buffer::allocate(type.dtype(), selection.shape, array.device_));
  SplitKey key = split(selection, source.support());
  key.request.parts = parts;
  key.request.device = array.device_;
  const Array read = checked_read(source, key.request, selected_type(type, {key.read_shape}, array.device_));
  return Array(selected(read.parts()[0], key.remainder));
}

double LazyAccess::bytes(const LazyArray& array, std::span<const Range> box, const std::vector<bool>& parts) {
  const Type& type = array.source_->type();
  if (std::ranges::count(parts, true) == 0) return 0;
  double bytes = type.kind() == Kind::awkward ? array.source_->bytes_per_row(parts) : item_size(type.dtype());
  for (const Range& range : box) bytes *= static_cast<double>(range.count);
  return bytes;
}

std::vector<std::size_t> LazyAccess::axes_by_distance(const LazyArray& array) {
  std::vector<Positions> stored = array.selection_.axes;
  if (array.source_->is_column_major()) std::ranges::reverse(stored);
  std::vector<std::size_t> axes(array.selection_.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::size_t axis) {
    const auto outermost = std::ranges::find_if(stored, [&](const Positions& each) { return each.strides[axis] != 0; });
    return std::pair(outermost - stored.begin(), axis);
  });
  return axes;
}

std::vector<std::int64_t> LazyAccess::piece_ends(const LazyArray& array, std::size_t axis, const Range& range) {
  Selection selection = array.selection_;
  selection.slice(axis, range);
  std::vector<std::int64_t> ends;
  for (std::size_t source = 0; source < selection.axes.size(); ++source) {
    const Positions& positions = selection.axes[source];
    const std::int64_t step = positions.strides[axis];
    if (positions.table || step == 0) continue;
    for (const std::int64_t end : array.source_->piece_ends(source)) {
      const std::int64_t distance = step > 0 ? end - positions.offset : positions.offset + 1 - end;
      if (distance > 0) ends.push_back(std::min(((distance - 1) / std::abs(step)) + 1, range.count));
    }
    if (!ends.empty()) ends.push_back(range.count);
  }
  std::ranges::sort(ends);
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  return ends;
}

}  // namespace detail
}  // namespace tracefuse
