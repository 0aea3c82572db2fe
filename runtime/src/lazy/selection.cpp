// Composing keys, and applying what is composed to memory.

#include "tracefuse/runtime/selection.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "../cuda/gpu.h"

namespace tracefuse::detail {
namespace {

using Integers = std::vector<std::int64_t>;

template <class T>
auto place_of(std::vector<T>& items, std::size_t position) {
  return items.begin() + static_cast<std::ptrdiff_t>(position);
}

// Leaves out the axes with tables.
Buffer strided(const Buffer& buffer, const Selection& selection) {
  Buffer view = buffer;
  view.shape = selection.shape;
  view.strides.assign(view.shape.size(), 0);
  view.ends.reset();
  for (std::size_t source = 0; source < selection.axes.size(); ++source) {
    const Positions& positions = selection.axes[source];
    if (positions.table) continue;
    view.data = static_cast<char*>(view.data) + (positions.offset * buffer.strides[source]);
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
      view.strides[axis] += positions.strides[axis] * buffer.strides[source];
  }
  return view;
}

bool has_tables(const Selection& selection) {
  return std::ranges::any_of(selection.axes, [](const Positions& each) { return each.table != nullptr; });
}

}  // namespace

std::int64_t Positions::at(std::span<const std::int64_t> item) const {
  const std::int64_t number = std::inner_product(item.begin(), item.end(), strides.begin(), offset);
  return table ? (*table)[number] : number;
}

Selection Selection::whole(Integers shape) {
  Selection selection{std::move(shape)};
  for (std::size_t axis = 0; axis < selection.shape.size(); ++axis)
    selection.axes.emplace_back(Positions{0, Integers(selection.shape.size())}).strides[axis] = 1;
  return selection;
}

std::int64_t Selection::count() const { return Buffer::borrow(nullptr, DType::uint8, shape).count(); }

void Selection::slice(std::size_t axis, const Range& range) {
  shape[axis] = range.count;
  for (Positions& each : axes) {
    if (range.count > 0) each.offset += range.start * each.strides[axis];
    each.strides[axis] *= range.count > 1 ? range.step : 1;
  }
}

void Selection::drop(std::size_t axis) {
  shape.erase(place_of(shape, axis));
  for (Positions& each : axes) each.strides.erase(place_of(each.strides, axis));
}

void Selection::insert(std::size_t axis) {
  shape.insert(place_of(shape, axis), 1);
  for (Positions& each : axes) each.strides.insert(place_of(each.strides, axis), 0);
}

void Selection::transpose(std::span<const std::size_t> order) {
  const auto permute = [&](Integers& numbers) {
    const Integers before = numbers;
    std::ranges::transform(order, numbers.begin(), [&](std::size_t axis) { return before[axis]; });
  };
  permute(shape);
  for (Positions& each : axes) permute(each.strides);
}

void Selection::take(std::span<const std::size_t> taken, const Selection& picked, std::size_t place) {
  const auto rearranged = [&](const Integers& old, const Integers& inserted) {
    Integers result;
    for (std::size_t axis = 0; axis < old.size(); ++axis) {
      if (std::ranges::count(taken, axis) == 0) result.push_back(old[axis]);
    }
    result.insert(place_of(result, place), inserted.begin(), inserted.end());
    return result;
  };
  const std::size_t rank = picked.shape.size();
  shape = rearranged(shape, picked.shape);
  static_cast<void>(count());  // refuses a size that overflows
  for (Positions& each : axes) {
    const Positions old = each;
    each.strides = rearranged(old.strides, Integers(rank));
    if (std::ranges::all_of(taken, [&](std::size_t axis) { return old.strides[axis] == 0; })) continue;

    // The new table spans only the axes that this position depends on.
    Integers spanned(shape.size(), 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      bool depends = each.strides[axis] != 0;
      for (std::size_t i = 0; i < taken.size() && axis >= place && axis < place + rank; ++i)
        depends = depends || (old.strides[taken[i]] != 0 && picked.axes[i].strides[axis - place] != 0);
      if (depends || shape[axis] == 0) spanned[axis] = shape[axis];
    }
    auto table = std::make_shared<Integers>();
    const Positions kept{old.offset, each.strides};
    for_each_item(spanned, [&](std::span<const std::int64_t> item) {
      std::int64_t number = kept.at(item);
      for (std::size_t i = 0; i < taken.size(); ++i)
        number += old.strides[taken[i]] * picked.axes[i].at(item.subspan(place, rank));
      table->push_back(old.table ? (*old.table)[number] : number);
    });
    each = {0, Buffer::borrow(nullptr, DType::uint8, spanned).strides, std::move(table)};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) each.strides[axis] *= spanned[axis] > 1 ? 1 : 0;
  }
}

Selection selection_of(std::span<const AxisKey> axes) {
  Selection selection = Selection::whole(Integers(axes.size()));
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (const auto* range = std::get_if<Range>(&axes[axis])) {
      selection.slice(axis, *range);
    } else {
      selection.axes[axis].table = std::make_shared<const Integers>(std::get<Integers>(axes[axis]));
      selection.shape[axis] = std::ssize(*selection.axes[axis].table);
    }
  }
  return selection;
}

Buffer gathered(const Buffer& buffer, const Selection& selection) {
  Buffer result = Buffer::allocate(buffer.dtype, selection.shape, buffer.device);
  const Buffer view = strided(buffer, selection);
  if (buffer.device.is_host() && !has_tables(selection)) {
    copy_items(result, view);
    return result;
  }
  // The last axes, as far as they are adjacent in memory, are copied as one run.
  std::size_t rank = view.shape.size();
  std::int64_t run = item_size(buffer.dtype);
  for (; rank > 0; run *= view.shape[--rank]) {
    const auto looks_up = [&](const Positions& each) { return each.table && each.strides[rank - 1] != 0; };
    if (view.shape[rank - 1] != 1 && (view.strides[rank - 1] != run || std::ranges::any_of(selection.axes, looks_up)))
      break;
  }
  Gpu* const gpu = buffer.device.is_host() ? nullptr : &Gpu::of(buffer.device);
  char* to = static_cast<char*>(result.data);
  for_each_item(std::span(view.shape).first(rank), [&](std::span<const std::int64_t> item) {
    const char* from =
        std::inner_product(item.begin(), item.end(), view.strides.begin(), static_cast<char*>(view.data));
    for (std::size_t source = 0; source < selection.axes.size(); ++source) {
      if (selection.axes[source].table) from += selection.axes[source].at(item) * buffer.strides[source];
    }
    if (gpu != nullptr) gpu->copy(to, from, run);
    else std::memcpy(to, from, run);
    to += run;
  });
  if (gpu != nullptr) gpu->hold({buffer.owner});
  result.swapped = buffer.swapped;
  return result.swapped ? packed_copy(result) : result;
}

Buffer selected(const Buffer& buffer, const Selection& selection) {
  if (selection.count() == 0) return Buffer::allocate(buffer.dtype, selection.shape, buffer.device);
  return has_tables(selection) ? gathered(buffer, selection) : strided(buffer, selection);
}

}  // namespace tracefuse::detail
