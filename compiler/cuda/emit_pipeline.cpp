#include "emit_pipeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "emit_kernel.h"

namespace tracefuse::detail::cuda {
namespace {

// No launch bounds: they make ptxas spill to gain occupancy, and a thread block of ours fits any count of registers.
constexpr auto kernel_text = R"(
struct {name}_kernel : Group<{threads}, {items}> {{
  using Values = {values};
  static constexpr int words = {words};
  static constexpr bool has_blocks = {has_blocks};
  static constexpr bool is_chained = {is_chained};

  static INLINE int run(const Values& values, int64* words, char* scratch) {{
{run}  }}

  static INLINE void finish(const GridLaunch& launch, const Values& values, int64* words, char* scratch, int site) {{
{finish}  }}
}};

extern "C" __global__ void {name}(const Arguments<{name}_kernel::Values> arguments) {{
  run_tasks<{name}_kernel>(arguments);
}}
)";

constexpr auto product_text = R"(
extern "C" __global__ void pipeline{}(const ProductLaunch launch) {{ multiply_matrices<{}>(launch); }}
)";

// A block that fails still takes its place in each chain, so that no later one waits for it.
std::string find_starts(const PipelinePlan& plan, const std::string& self) {
  std::string text;
  int chains = 0;
  for (int number = 0; number < std::ssize(plan.spans); ++number) {
    const Span& span = plan.spans[number];
    text += fmt::format("    const int64 count{} = words[{}] - words[{}];\n", number, range_word(number) + 1,
                        range_word(number));
    const std::string start =
        span.block_relative && is_chained(plan)
            ? fmt::format("chained_start<{}>(launch, {}, words[task_number], count{})", self, chains++, number)
            : fmt::format("words[{}]", range_word(number));
    text += fmt::format("    const int64 start{} = {};\n", number, start);
    if (span.kind == Span::Kind::made)
      text +=
          fmt::format("    add_to_size<{}>(values[{}], count{});\n", self, GridArguments(plan).sizes + number, number);
  }
  for (int site = 1; site <= std::ssize(plan.failures); ++site) {
    if (const auto span = plan.failures[site - 1].span; span && plan.spans[*span].block_relative)
      text += fmt::format("    if (site == {}) words[failed_row] += start{};\n", site, *span);
  }
  return text;
}

std::string join_columns(const Module& module, const PipelinePlan& plan, const std::string& self) {
  const GridArguments arguments(plan);
  std::string text = plan.columns.empty() ? "" : "    if (site != 0) return;\n";
  int address = arguments.columns;
  for (const JoinedColumn& column : plan.columns) {
    const ValueType& type = module.type(column.node);
    // No block writes the leading zero of an axis.
    if (type.is_axis())
      text += fmt::format("    if (words[task_number] == 0 && thread() == 0) *(int64*)values[{}] = 0;\n", address);
    text += fmt::format(
        "    join<{self}, {type}>(({type}*)values[{to}] + {lead} + start{span} * values[{width}] * {parts},\n"
        "         ({type}*)(scratch + values[{from}]) + {lead}, count{span} * values[{width}] * {parts}, {shift});\n",
        fmt::arg("self", self), fmt::arg("type", stored_type(type.dtype)), fmt::arg("to", address),
        fmt::arg("parts", is_complex(type.dtype) ? 2 : 1), fmt::arg("width", address + 1),
        fmt::arg("lead", type.is_axis() ? 1 : 0), fmt::arg("span", column.span),
        fmt::arg("from", arguments.slots + column.slot),
        fmt::arg("shift", column.rebase ? fmt::format("start{}", *column.rebase) : "0"));
    address += 2;
  }
  return text;
}

}  // namespace

std::string emit_pipeline(const Module& module, const LoweredPipeline& pipeline, GroupForm form,
                          const std::string& suffix) {
  const PipelinePlan& plan = pipeline.plan;
  if (plan.routine) return fmt::format(product_text, suffix, to_string(module.type(plan.routine->node).dtype));
  const GridArguments arguments(plan);
  std::string text;
  for (const auto& [role, kernel] : pipeline.kernels()) {
    const std::string name = role + suffix;
    const bool has_blocks = kernel == &pipeline.block;
    const bool is_wide = has_blocks ? form.is_wide : pipeline.merge && kernel == &*pipeline.merge;
    text += fmt::format(
        kernel_text, fmt::arg("name", name), fmt::arg("threads", is_wide ? block_threads : warp_threads),
        fmt::arg("items", has_blocks && !form.is_scalar ? items_per_thread(*kernel) : 1),
        fmt::arg("values",
                 arguments.are_in_memory() ? "const int64*" : fmt::format("int64[{}]", std::max(arguments.count, 1))),
        fmt::arg("words", range_word(static_cast<int>(plan.spans.size()))), fmt::arg("has_blocks", has_blocks),
        fmt::arg("is_chained", has_blocks && is_chained(plan)),
        fmt::arg("run", emit_statements(*kernel, plan, !suffix.empty())),
        fmt::arg("finish",
                 has_blocks ? find_starts(plan, name + "_kernel") + join_columns(module, plan, name + "_kernel") : ""));
  }
  return text;
}

}  // namespace tracefuse::detail::cuda
