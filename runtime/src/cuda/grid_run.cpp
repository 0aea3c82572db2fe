#include "grid_run.h"

#include <algorithm>
#include <cstring>

#include "../item_counts.h"
#include "../plan_buffers.h"
#include "matmul.h"

namespace tracefuse::detail {
namespace {

constexpr std::int64_t word_bytes = sizeof(std::int64_t);
constexpr std::int64_t status_words = sizeof(GridStatus) / word_bytes;
constexpr std::int64_t launch_words = sizeof(GridLaunch) / word_bytes;
// Of the kernels around a pipeline's blocks.
constexpr std::int64_t most_parts = 8192;
constexpr std::int64_t merged_states_per_part = 2048;
// Below this, the unused room behind a result is not worth a copy.
constexpr std::int64_t tolerated_waste = 1 << 20;

std::int64_t as_word(const void* address) { return reinterpret_cast<std::intptr_t>(address); }

std::int64_t most_states(const PipelinePlan& plan, const Frame& frame, bool of_pieces) {
  std::int64_t most = 0;
  for (const Partial& partial : plan.partials) {
    if (partial.is_of_pieces == of_pieces) most = std::max(most, frame.evaluate(partial.count));
  }
  return most;
}

}  // namespace

GridRun::GridRun(const Module& module, Device device, Frame& frame, int made_sizes, bool can_fail)
    : module_(module), device_(device), gpu_(Gpu::of(device)), frame_(frame) {
  if (made_sizes == 0 && !can_fail) return;
  report_ = Buffer::allocate(DType::int64, {status_words + made_sizes}, device);
  gpu_.zero(report_.data, report_.count() * word_bytes);
}

std::vector<std::int64_t> GridRun::bind(const PipelinePlan& plan, const Geometry& geometry,
                                        std::vector<Buffer>& partials) {
  allocate_results(module_, plan, device_, frame_);
  for (const Partial& partial : plan.partials) {
    const std::int64_t copies = partial.is_of_pieces ? 1 : geometry.launch.tasks;
    partials.push_back(Buffer::allocate(partial.dtype, {copies, frame_.evaluate(partial.count)}, device_));
  }

  std::vector<std::int64_t> words(plan.parameters.size());
  std::ranges::transform(plan.parameters, words.begin(), [&](const Parameter& each) { return each.value_in(frame_); });
  for (const Pointer& pointer : plan.pointers) {
    const Buffer& buffer = (pointer.is_partial ? partials : frame_.values)[pointer.number];
    std::int64_t& word = words.emplace_back(as_word(buffer.data));
    if (buffer.device.is_host() && buffer.data != nullptr) item_at(buffer, 0).store(&word);
  }
  words.insert(words.end(), geometry.slot_offsets.begin(), geometry.slot_offsets.end());
  for (const JoinedColumn& column : plan.columns) {
    const ValueType& type = module_.type(column.node);
    const Size room = column.width * geometry.launch.rows * geometry.positions_per_row[column.span];
    frame_.values[column.node] =
        Buffer::allocate(type.dtype, {frame_.evaluate(room + (type.is_axis() ? 1 : 0))}, device_);
    uncut_.push_back(column.node);
    words.insert(words.end(), {as_word(frame_.values[column.node].data), frame_.evaluate(column.width)});
  }
  for (const Span& span : plan.spans) {
    words.push_back(as_word(report_.data) + ((status_words + next_size_) * word_bytes));
    if (span.kind == Span::Kind::made) pending_sizes_[*span.size.as_symbol()] = next_size_++;
  }
  return words;
}

void GridRun::launch(const PipelinePlan& plan, const Geometry& geometry, const LoadedKernels& kernels) {
  std::vector<Buffer> partials;
  std::vector<std::int64_t> arguments = bind(plan, geometry, partials);
  Buffer in_memory;
  if (GridArguments(plan).are_in_memory()) {
    in_memory = Buffer::allocate(DType::int64, {std::ssize(arguments)}, device_);
    gpu_.upload(in_memory.data, arguments.data(), arguments.size() * word_bytes);
    arguments = {as_word(in_memory.data)};
  }
  may_have_failed_ = may_have_failed_ || !plan.failures.empty();
  const auto start_parts = [&](void* kernel, std::int64_t parts, bool is_wide) {
    if (parts == 0) return;
    GridLaunch launch{};
    launch.tasks = geometry.launch.tasks;
    launch.parts = std::min(parts, most_parts);
    plans_.push_back(&plan);
    start(kernel, launch, is_wide, arguments);
  };

  start_parts(kernels.pieces, most_states(plan, frame_, true), false);
  GridLaunch launch = geometry.launch;
  Buffer chain;
  if (is_chained(plan)) {
    const auto links = std::ranges::count_if(plan.spans, &Span::block_relative) * launch.tasks;
    chain = Buffer::allocate(DType::int64, {1 + links}, device_);
    gpu_.zero(chain.data, chain.count() * word_bytes);
    launch.chain = static_cast<unsigned long long*>(chain.data);
  }
  plans_.push_back(&plan);
  start(kernels.block, launch, geometry.form.is_wide, arguments);
  const std::int64_t items = most_states(plan, frame_, false);
  start_parts(kernels.merge, std::min(items, divide_up(items * launch.tasks, merged_states_per_part)), true);
  release_buffers(plan, frame_);
}

void GridRun::multiply(const PipelinePlan& plan, const std::function<void*()>& kernel) {
  const Routine& routine = plan.routine.value();
  const auto operand = [&](int position) {
    return operand_buffer(module_, module_[routine.node].operands[position], routine.views, frame_);
  };
  allocate_results(module_, plan, device_, frame_);
  multiply_matrices(gpu_, operand(0), operand(1), frame_.values[routine.node], kernel);
  release_buffers(plan, frame_);
}

void GridRun::start(void* kernel, GridLaunch launch, bool is_wide, const std::vector<std::int64_t>& arguments) {
  const bool has_blocks = launch.rows_per_block > 0;
  const Occupancy occupancy(launch.parts * (has_blocks ? launch.tasks : 1), launch.scratch_bytes, is_wide,
                            gpu_.multiprocessors());
  Buffer scratch;
  if (occupancy.groups_in_memory > 0)
    scratch = Buffer::allocate(DType::uint8, {occupancy.groups_in_memory, launch.scratch_bytes}, device_);
  launch.scratch = static_cast<char*>(scratch.data);
  launch.number = std::ssize(plans_);
  launch.status = may_have_failed_ ? static_cast<GridStatus*>(report_.data) : nullptr;
  // The structure has one word even where nothing uses it.
  std::vector<std::int64_t> whole(launch_words + std::max<std::size_t>(arguments.size(), 1));
  std::memcpy(whole.data(), &launch, sizeof launch);
  std::ranges::copy(arguments, whole.begin() + launch_words);
  gpu_.launch(kernel, occupancy.dimensions, whole.data());
}

void GridRun::need(const std::set<std::string>& symbols) {
  if (std::ranges::any_of(pending_sizes_, [&](const auto& pending) { return symbols.contains(pending.first); }))
    settle();
}

void GridRun::wait() {
  if (pending_sizes_.empty()) gpu_.wait();
  else settle();
}

void GridRun::finish(const std::set<std::string>& symbols) {
  if (may_have_failed_) settle();
  need(symbols);
  for (const NodeId column : uncut_) cut_to_size(column);
}

void GridRun::settle() {
  std::vector<std::int64_t> words(report_.count());
  gpu_.download(words.data(), report_.data, words.size() * word_bytes);
  GridStatus status{};
  std::memcpy(&status, words.data(), sizeof status);
  if (status.failed_launch != 0) plans_.at(status.failed_launch - 1)->failures.at(status.site - 1).raise_at(status.row);
  may_have_failed_ = false;
  for (const auto& [symbol, position] : pending_sizes_)
    frame_.sizes[symbol] = add_items(0, words[status_words + position]);
  pending_sizes_.clear();
}

void GridRun::cut_to_size(NodeId column) {
  Buffer& buffer = frame_.values[column];
  if (buffer.data == nullptr) return;  // released
  const std::int64_t room = buffer.count();
  std::vector<std::int64_t> shape = frame_.evaluate(module_.type(column).shape);
  if (module_.type(column).is_axis()) ++shape[0];
  Buffer cut = Buffer::borrow(buffer.data, buffer.dtype, std::move(shape), device_);
  cut.owner = buffer.owner;
  const bool is_wasteful = room > 4 * cut.count() && (room - cut.count()) * item_size(cut.dtype) > tolerated_waste;
  buffer = is_wasteful ? packed_copy(cut) : cut;
}

}  // namespace tracefuse::detail
