#include "nplike.h"

#include <fmt/core.h>

#include <utility>

#include "../lower/lower.h"
#include "kernel_cache.h"

namespace tracefuse::detail {
namespace cpu {
namespace {

Buffer table_of(const Node& constant) {
  Buffer buffer = Buffer::allocate(constant.type.dtype, Frame().evaluate(constant.type.shape));
  char* next = static_cast<char*>(buffer.data);
  for (const Scalar& value : constant.values) value.store(std::exchange(next, next + item_size(buffer.dtype)));
  return buffer;
}

class CompiledRegion final : public Executable {
 public:
  explicit CompiledRegion(const Region& region)
      : module_(region.module),
        block_work_(region.tuning.block_work),
        target_(make_target(region.tuning.processor, region.fast_math)),
        schedule_(make_schedule(region)),
        pipelines_(lower(region, schedule_)) {
    for (const NodeId table : schedule_.tables) tables_.emplace_back(table, table_of((*module_)[table]));
    for (const LoweredPipeline& pipeline : pipelines_) {
      code_.emplace_back(cached_kernel(pipeline.block, target_),
                         pipeline.merge ? cached_kernel(*pipeline.merge, target_) : CompiledKernel());
    }
  }

  void run(Frame& frame) const override {
    for (const auto& [node, buffer] : tables_) frame.values[node] = buffer;
    for (std::size_t i = 0; i < pipelines_.size(); ++i) {
      run_pipeline(*module_, pipelines_[i].plan, code_[i].first.entry, code_[i].second.entry, block_work_, frame);
    }
    for (const auto& [alias, source] : schedule_.aliases) {
      frame.values[alias] = reshaped(frame.values[source], frame.evaluate(module_->type(alias).shape));
    }
  }

  [[nodiscard]] std::optional<std::string> dump(std::string_view stage) const override {
    if (stage != "loops" && stage != "llvm" && stage != "asm") return std::nullopt;
    const auto text_of = [&](const loop::Kernel& kernel, const std::string& name) {
      if (stage == "loops") return fmt::format("kernel {} {{\n{}}}\n", name, loop::to_text(kernel, true));
      return stage == "llvm" ? llvm_text(kernel, target_, name) : assembly_text(kernel, target_, name);
    };
    std::string text;
    int number = 0;
    for (const LoweredPipeline& pipeline : pipelines_) {
      text += text_of(pipeline.block, fmt::format("pipeline{}", number));
      if (pipeline.merge) text += text_of(*pipeline.merge, fmt::format("merge{}", number));
      ++number;
    }
    return text;
  }

  [[nodiscard]] std::string explain() const override {
    return fmt::format("cpu: {} with {}-bit vectors\n{}", target_.processor, target_.vector_bits,
                       to_text(*module_, schedule_));
  }

 private:
  std::shared_ptr<const Module> module_;
  std::int64_t block_work_;
  Target target_;
  Schedule schedule_;
  std::vector<LoweredPipeline> pipelines_;
  /// The block and merge kernels of each pipeline.
  std::vector<std::pair<CompiledKernel, CompiledKernel>> code_;
  std::vector<std::pair<NodeId, Buffer>> tables_;
};

class CpuNplike final : public Nplike {
 public:
  [[nodiscard]] std::string name() const override { return "cpu"; }

  [[nodiscard]] std::vector<std::string> array_types() const override {
    return {"tracefuse::Buffer", "std::vector", "std::span",  "std::array",  "Eigen::Matrix",
            "Eigen::Array",      "Eigen::Map",  "Eigen::Ref", "Eigen::Block"};
  }

  [[nodiscard]] std::optional<WillNotHandle> refusal(const Module& /*module*/, NodeId /*node*/) const override {
    return std::nullopt;
  }

  [[nodiscard]] std::unique_ptr<Executable> compile(const Region& region) const override {
    return std::make_unique<CompiledRegion>(region);
  }
};

}  // namespace
}  // namespace cpu

std::shared_ptr<const Nplike> make_cpu_nplike() { return std::make_shared<cpu::CpuNplike>(); }

}  // namespace tracefuse::detail
