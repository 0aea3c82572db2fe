#include "context.h"

#include <algorithm>

namespace tracefuse::detail {
namespace {

template <class Item>
int position_in(std::vector<Item>& items, const Item& item) {
  const int position = static_cast<int>(std::ranges::find(items, item) - items.begin());
  if (position == std::ssize(items)) items.push_back(item);
  return position;
}

}  // namespace

using loop::Builder;
using loop::Value;

Size ravel(const Index& index, const Shape& shape) {
  Size flat;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + index[axis];
  return flat;
}

Index unravel(const Builder& builder, Size flat, const Shape& shape) {
  Index index(shape.size());
  const auto outermost = std::ranges::find_if(shape, [](const Size& size) { return size != 1; }) - shape.begin();
  for (auto axis = std::ssize(shape) - 1; axis > outermost; --axis) {
    const Size outer = builder.quotient(flat, shape[axis]);
    index[axis] = flat - outer * shape[axis];
    flat = outer;
  }
  if (outermost < std::ssize(shape)) index[outermost] = flat;
  return index;
}

Context::Context(const Region& lowered, const Schedule& whole, int number, PipelinePlan& filled)
    : region(lowered),
      module(*lowered.module),
      schedule(whole),
      machine(whole.machine),
      pipeline_number(number),
      pipeline(whole.pipelines[number]),
      plan(filled),
      builder([this](const Size& size) { return argument({size}); }, machine.lanes),
      bounds_(pipeline.spans.size()) {}

int Context::argument(const Parameter& parameter) {
  return range_word(static_cast<int>(pipeline.spans.size())) + position_in(plan.parameters, parameter);
}

void Context::set_bounds(int span, const Bounds& bounds) {
  bounds_[span] = bounds;
  builder.report(range_word(span), bounds.begin);
  builder.report(range_word(span) + 1, bounds.end);
}

void Context::extend_bounds(int stage) {
  for (int number = 0; number < std::ssize(bounds_); ++number) {
    const Span& span = pipeline.spans[number];
    if (bounds_[number] || (span.parent >= 0 && !bounds_[span.parent])) continue;
    if (span.kind == Span::Kind::rows) {
      set_bounds(number, {Builder::symbol(builder.word(Word::row_begin, "first row")),
                          Builder::symbol(builder.word(Word::row_end, "end row"))});
    } else if (span.kind == Span::Kind::scaled) {
      set_bounds(number, {bounds(span.parent).begin * span.factor, bounds(span.parent).end * span.factor});
    } else if (const Home* home = scratch_home(span.axis);
               span.kind == Span::Kind::listed && (home == nullptr || home->stage < stage)) {
      set_bounds(number, {offset(span.axis, bounds(span.parent).begin), offset(span.axis, bounds(span.parent).end)});
    }
  }
}

const Home* Context::scratch_home(NodeId id) const {
  const Home* home = schedule.home(id);
  const bool in_scratch = home != nullptr && (home->storage == Storage::scratch || home->storage == Storage::joined);
  return in_scratch && home->pipeline == pipeline_number ? home : nullptr;
}

Context::Bounds Context::share(const Bounds& range, std::int64_t multiple) {
  if (machine.follows_lists) return range;
  const Size step = Builder::symbol(builder.word(Word::part_count, "parts")) * multiple;
  const Value steps =
      builder.compute(Op::divide, {builder.integer(range.end - range.begin + step - 1), builder.integer(step)});
  const Size length = Builder::symbol(steps) * multiple;
  const Size begin = range.begin + Builder::symbol(builder.word(Word::part_number, "part")) * length;
  return {begin, Size::min(begin + length, range.end)};
}

void Context::allocate(NodeId id, std::optional<Size> rows) {
  const Home* home = scratch_home(id);
  if (home == nullptr) return;
  const ValueType& type = module.type(id);
  const Size width = row_width(type.shape, home->block_axis);
  const Room& room = plan.rooms.emplace_back(Room{home->slot, type.dtype, home->span, width, type.is_axis() ? 1 : 0});
  if (!rows) rows = bounds(home->span).end - bounds(home->span).begin;
  builder.allocate(memory(id), (*rows * room.width + room.extra) * (is_complex(type.dtype) ? 2 : 1));
}

int Context::row_temporary(int number, int span) {
  plan.rooms.push_back({pipeline.scratch_slots + number, DType::int64, span, 1});
  return temporary(number, DType::int64, bounds(span).end - bounds(span).begin);
}

int Context::temporary(int number, DType dtype, const Size& count) {
  const int slot = pipeline.scratch_slots + number;
  if (count.constant()) plan.rooms.push_back({slot, dtype, 0, 0, count.constant_term()});
  const int memory = builder.memory({dtype, slot, true});
  builder.allocate(memory, count);
  return memory;
}

int Context::memory(NodeId id) {
  const DType dtype = module.type(id).dtype;
  if (const Home* home = scratch_home(id)) return builder.memory({dtype, home->slot, true});
  const int pointer = position_in(plan.pointers, {id});
  const auto input = region.layouts.find(id);
  if (input == region.layouts.end()) return builder.memory({dtype, pointer});
  return builder.memory({input->second.stored, pointer, false, input->second.byte_strides, input->second.swapped,
                         input->second.by_value});
}

std::vector<int> Context::partials(NodeId root) {
  std::vector<int> memories;
  for (std::uint32_t number = 0; number < plan.partials.size(); ++number) {
    if (plan.partials[number].node != root) continue;
    memories.push_back(builder.memory({plan.partials[number].dtype, position_in(plan.pointers, {number, true})}));
  }
  return memories;
}

Size Context::address(NodeId id, const Index& index) {
  Shape shape = module.type(id).shape;
  if (const Home* home = scratch_home(id)) {
    // A filter's rows are written while their number is still being counted, but they start at zero.
    const Bounds block = bounds_[home->span].value_or(Bounds{});
    Index relative = index;
    relative[home->block_axis] = index[home->block_axis] - block.begin;
    shape[home->block_axis] = block.end - block.begin;
    return ravel(relative, shape);
  }
  const auto input = region.layouts.find(id);
  if (input == region.layouts.end() || input->second.contiguous) return ravel(index, shape);
  const Layout& layout = input->second;
  const int unit = layout.byte_strides ? 1 : item_size(layout.stored);
  Size total;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_adjacent = axis == layout.unit_axis && !layout.byte_strides;
    total = total +
            index[axis] * (is_adjacent ? 1 : Builder::symbol(builder.word(argument({0, id, axis, unit}), "stride")));
  }
  return total;
}

Value Context::as_declared(NodeId id, Value stored) {
  return module.type(id).dtype == DType::float16 ? stored : builder.cast(stored, module.type(id).dtype);
}

Value Context::load(NodeId id, const Index& index, Value mask) {
  const int from = memory(id);
  return as_declared(id, builder.load(from, address(id, index), mask));
}

bool Context::has_adjacent_items(NodeId column) const {
  const auto input = region.layouts.find(column);
  return input == region.layouts.end() || (input->second.contiguous && !input->second.by_value);
}

Value Context::load_from_run(NodeId column, const Size& first, int place) {
  const int from = memory(column);
  return as_declared(column, builder.load_from_run(from, address(column, {first}), place));
}

Size Context::component_address(NodeId id, const Index& index, int component) {
  const auto input = region.layouts.find(id);
  if (input == region.layouts.end() || !input->second.byte_strides) return address(id, index) * 2 + component;
  return address(id, index) + Size(component) * item_size(component_dtype(module.type(id).dtype));
}

void Context::store(NodeId id, const Index& index, Value value) {
  if (schedule.homes.at(id).storage == Storage::registers) return;
  const int to = memory(id);
  builder.store(to, address(id, index), value);
}

Size Context::offset(NodeId axis, const Size& row, Value mask) {
  const Node& node = module[axis];
  if (node.op == Op::regular && mask == loop::none) return row * node.sizes[0];
  return Builder::symbol(load(axis, {row}, mask));
}

Context::Bounds Context::readable_rows(NodeId axis) const {
  const Home* home = scratch_home(axis);
  return home != nullptr ? bounds(home->span) : Bounds{0, module.type(axis).rows()};
}

void Context::store_in_order(NodeId id, const Size& item, Value value) {
  if (scratch_home(id) == nullptr) store(id, {item}, value);
  else builder.append(memory(id), address(id, {item - builder.lane()}), builder.constant(Scalar(true)), value);
}

void Context::fail_if(Value condition, FailureSite site, Value row) {
  plan.failures.push_back(std::move(site));
  builder.fail(condition, static_cast<int>(plan.failures.size()), row);
}

}  // namespace tracefuse::detail
