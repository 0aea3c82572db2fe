#include "lower.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "accumulator.h"
#include "share_kernels.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

void plan_partials(const Module& module, NodeId root, const Size& count, PipelinePlan& plan) {
  loop::Builder probe({}, 1);
  for (const loop::Value value : Accumulator::of(probe, module, module[root]).initial())
    plan.partials.push_back({root, probe.dtype(value), count, module[root].op == Op::reduce_lists});
}

void plan_results(const Region& region, const Schedule& schedule, const Pipeline& pipeline, PipelinePlan& plan) {
  const Module& module = *region.module;
  for (const Stage& stage : pipeline.stages) {
    if (stage.span != no_axis) plan.work[stage.span].push_back(row_width(stage.domain, stage.block_axis));
    for (const NodeId root : stage.roots) {
      const ValueType& type = module.type(root);
      const Home& home = schedule.homes.at(root);
      if (home.storage == Storage::memory) plan.results.push_back(root);
      if (home.storage == Storage::joined) {
        const Size width = row_width(type.shape, home.block_axis);
        plan.columns.push_back({root, home.slot, home.span, pipeline.relative_target(type), width});
      }
      if (home.is_accumulated) plan_partials(module, root, product(type.shape), plan);
      if (module[root].op == Op::reduce_lists && !schedule.machine.follows_lists)
        plan_partials(module, root, count_pieces(region, root), plan);
    }
  }
}

void plan_method(const Module& module, const Schedule& schedule, const Pipeline& pipeline, PipelinePlan& plan) {
  const NodeId root = pipeline.stages[0].roots[0];
  if (pipeline.method == Method::overwrite) {
    const NodeId base = schedule.viewed_buffer(module, module[root].operands[0]);
    plan.overwrite = {root, base,
                      std::ranges::count(pipeline.released, base) > 0 && !schedule.reads_own_base.contains(root)};
  } else if (pipeline.method == Method::routine) {
    plan.routine = {root};
    for (NodeId operand : module[root].operands) {
      for (; !schedule.is_stored[operand]; operand = module[operand].operands[0]) plan.routine->views.insert(operand);
    }
  }
}

std::set<NodeId> roots_with_partials(const PipelinePlan& plan, bool of_pieces) {
  std::set<NodeId> roots;
  for (const Partial& partial : plan.partials) {
    if (partial.is_of_pieces == of_pieces) roots.insert(partial.node);
  }
  return roots;
}

Buffer table_of(const Node& constant) {
  Buffer buffer = Buffer::allocate(constant.type.dtype, Frame().evaluate(constant.type.shape));
  char* next = static_cast<char*>(buffer.data);
  for (const Scalar& value : constant.values) value.store(std::exchange(next, next + item_size(buffer.dtype)));
  return buffer;
}

void lower_stage(Context& context, const Stage& stage, const std::string& comment) {
  const loop::Builder::ForNode for_node(context.builder, stage.roots[0]);
  const Op op = context.module[stage.roots[0]].op;
  if (!stage.is_ragged) lower_dense_stage(context, stage, comment);
  else if (op == Op::reduce_lists) lower_list_reduction(context, stage, comment);
  else if (op == Op::reduce_at) lower_scattered_reduction(context, stage, comment);
  else if (op == Op::sort_lists) lower_list_sort(context, stage, comment);
  else lower_ragged_stage(context, stage, comment);
}

std::string describe(const Module& module, const Stage& stage) {
  std::string text;
  for (const NodeId root : stage.roots)
    text += fmt::format("{}%{} {}", text.empty() ? "" : ", ", root, info(module[root].op).name);
  return text;
}

// As `multiply, sum at analysis.py:14`, with the last line.
std::string describe_work(const Module& module, const Pipeline& pipeline) {
  constexpr std::size_t most_names = 6;
  std::vector<std::string> names;
  const Origin* last = nullptr;
  for (const Stage& stage : pipeline.stages) {
    for (const NodeId root : stage.roots) {
      const Origin* origin = module[root].origin.get();
      if (origin == nullptr) continue;
      last = origin;
      if (std::ranges::count(names, origin->function) == 0) names.push_back(origin->function);
    }
  }
  if (last == nullptr) return describe(module, pipeline.stages.back());
  if (names.size() > most_names) names.insert(names.erase(names.begin() + most_names - 2, names.end() - 1), "...");
  return fmt::format("{} at {}:{}", fmt::join(names, ", "), last->file, last->line);
}

// After it, a block knows how long its columns are. A grid makes room for the most that they can be, and never counts.
int last_counting_stage(const Schedule& schedule, const PipelinePlan& plan) {
  int last = -1;
  if (schedule.machine.is_grid || !plan.has_unknown_length()) return last;
  for (const Span& span : plan.spans) {
    if (span.kind == Span::Kind::made) last = std::max(last, schedule.homes.at(span.axis).stage);
  }
  return last;
}

LoweredPipeline lower_pipeline(const Region& region, const Schedule& schedule, int number) {
  const Pipeline& pipeline = schedule.pipelines[number];
  LoweredPipeline lowered;
  PipelinePlan& plan = lowered.plan;
  plan.spans = pipeline.spans;
  plan.work.resize(pipeline.spans.size());
  plan.obligations = pipeline.obligations;
  plan.released = pipeline.released;
  plan.work_done = describe_work(*region.module, pipeline);
  plan_results(region, schedule, pipeline, plan);
  plan_method(*region.module, schedule, pipeline, plan);
  if (plan.routine) return lowered;

  Context block(region, schedule, number, plan);
  block.extend_bounds(0);
  const int last_counting = last_counting_stage(schedule, plan);
  for (int position = 0; position < std::ssize(pipeline.stages); ++position) {
    const Stage& stage = pipeline.stages[position];
    lower_stage(block, stage, describe(block.module, stage));
    block.extend_bounds(position + 1);
    if (position == last_counting)
      block.builder.finish_if(block.builder.cast(block.builder.word(Word::only_counts, "only counts"), DType::bool_));
  }
  lowered.block = std::move(block.builder).finish();

  const auto lower_partials = [&](bool of_pieces, void (*lower_root)(Context&, NodeId)) -> std::optional<loop::Kernel> {
    const std::set<NodeId> roots = roots_with_partials(plan, of_pieces);
    if (roots.empty()) return std::nullopt;
    Context context(region, schedule, number, plan);
    for (const NodeId root : roots) {
      const loop::Builder::ForNode for_node(context.builder, root);
      lower_root(context, root);
    }
    return std::move(context.builder).finish();
  };
  lowered.pieces = lower_partials(true, lower_pieces);
  lowered.merge = lower_partials(false, lower_merge);
  return lowered;
}

}  // namespace

std::vector<std::pair<const char*, const loop::Kernel*>> LoweredPipeline::kernels() const {
  std::vector<std::pair<const char*, const loop::Kernel*>> all;
  if (pieces) all.emplace_back("pieces", &*pieces);
  if (!plan.routine) all.emplace_back("pipeline", &block);
  if (merge) all.emplace_back("merge", &*merge);
  return all;
}

LoweredRegion::LoweredRegion(const Region& region, const Machine& machine)
    : module(region.module), schedule(make_schedule(region, machine)) {
  for (int number = 0; number < std::ssize(schedule.pipelines); ++number)
    pipelines.push_back(lower_pipeline(region, schedule, number));
  share_kernels(pipelines);
  for (const NodeId table : schedule.tables) tables.emplace_back(table, table_of((*module)[table]));
}

void LoweredRegion::add_aliases(Frame& frame) const {
  for (const auto& [alias, source] : schedule.aliases)
    frame.values[alias] = reshaped(frame.values[source], frame.evaluate(module->type(alias).shape));
}

std::string LoweredRegion::dump(std::size_t pipeline, const KernelText& text) const {
  std::string all;
  for (const auto& [name, kernel] : pipelines[pipeline].kernels())
    all += text(*kernel, name + std::to_string(pipeline));
  return all;
}

std::string LoweredRegion::dump_loops(std::size_t pipeline) const {
  return dump(pipeline, [](const loop::Kernel& kernel, const std::string& name) {
    return fmt::format("kernel {} {{\n{}}}\n", name, loop::to_text(kernel, true));
  });
}

std::string LoweredRegion::for_each_pipeline(const std::function<std::string(std::size_t)>& text) const {
  std::string all;
  for (std::size_t number = 0; number < pipelines.size(); ++number) all += text(number);
  return all;
}

std::vector<KernelListing> LoweredRegion::listings() const {
  std::vector<KernelListing> all = list_pipelines(*module, schedule);
  for (std::size_t number = 0; number < all.size(); ++number) {
    all[number].work = pipelines[number].plan.work_done;
    all[number].symbol = pipelines[number].plan.symbol;
  }
  return all;
}

}  // namespace tracefuse::detail
