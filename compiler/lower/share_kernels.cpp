#include "share_kernels.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tracefuse::detail {
namespace {

// Two kernels that are alike may be so by chance, and each is quicker with its constants.
constexpr std::size_t fewest_to_share = 3;

bool is_number(const loop::Instruction& instruction) {
  return instruction.code == loop::Code::constant && instruction.dtype != DType::bool_;
}

std::string text_without_numbers(loop::Kernel kernel) {
  for (loop::Instruction& instruction : kernel.instructions) {
    if (is_number(instruction)) instruction.literal = {};
  }
  return loop::to_text(kernel, false);
}

void make_argument(LoweredPipeline& pipeline, std::size_t position) {
  loop::Instruction& instruction = pipeline.block.instructions[position];
  std::int64_t word = 0;
  std::exchange(instruction.literal, {}).store(&word);
  instruction.code = loop::Code::word;
  instruction.number =
      range_word(static_cast<int>(pipeline.plan.spans.size())) + static_cast<int>(pipeline.plan.parameters.size());
  pipeline.plan.parameters.push_back({word});
}

}  // namespace

void share_kernels(std::vector<LoweredPipeline>& pipelines) {
  if (pipelines.size() < fewest_to_share) return;
  std::map<std::string, std::vector<LoweredPipeline*>> groups;
  for (LoweredPipeline& pipeline : pipelines) groups[text_without_numbers(pipeline.block)].push_back(&pipeline);
  for (const auto& [text, group] : groups) {
    if (group.size() < fewest_to_share) continue;
    const std::vector<loop::Instruction>& first = group[0]->block.instructions;
    for (std::size_t position = 0; position < first.size(); ++position) {
      const auto differs = [&](const LoweredPipeline* other) {
        return other->block.instructions.at(position).literal != first[position].literal;
      };
      if (!is_number(first[position]) || std::ranges::none_of(group, differs)) continue;
      for (LoweredPipeline* pipeline : group) make_argument(*pipeline, position);
    }
  }
}

}  // namespace tracefuse::detail
