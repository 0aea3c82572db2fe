#include "nplike.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "../lower/lower.h"
#include "generate.h"
#include "kernel_cache.h"
#include "tracefuse/runtime/prepared_call.h"

namespace tracefuse::detail {
namespace cpu {
namespace {

// Each retry wastes less than a pass, and few are needed to reach single rows.
constexpr std::int64_t block_shrinkage = 8;
constexpr std::array<std::string_view, 3> stages{"loops", "llvm", "asm"};

/// A region's kernels under one schedule.
class Kernels {
 public:
  Kernels(const Region& region, const Machine& machine, const Target& target)
      : lowered(region, machine), entries_(lowered.pipelines.size()) {
    if (!target.is_foreign) compile(target);
  }

  /// False if the lists that it makes are too long for blocks to hold.
  bool run(Frame& frame, Tuning tuning) const {
    for (const auto& [node, buffer] : lowered.tables) frame.values[node] = buffer;
    for (std::size_t next = 0; next < entries_.size();) {
      try {
        run_pipeline(*lowered.module, lowered.pipelines[next].plan, entries_[next], tuning, frame);
        ++next;
      } catch (const Overload& overload) {
        tuning.block_work /= block_shrinkage;
        if (overload.is_one_list || tuning.block_work == 0) return false;
      }
    }
    lowered.add_aliases(frame);
    return true;
  }

  bool prepare(Preparation& preparation, const Tuning& tuning) const {
    for (const auto& [node, buffer] : lowered.tables) preparation.add_constant(node, buffer);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!preparation.add_pipeline(lowered.pipelines[i].plan, entries_[i], tuning)) return false;
    }
    for (const auto& [alias, source] : lowered.schedule.aliases) preparation.add_alias(alias, source);
    return true;
  }

  LoweredRegion lowered;

 private:
  void compile(const Target& target) {
    std::vector<const loop::Kernel*> all;
    for (const LoweredPipeline& pipeline : lowered.pipelines) {
      for (const auto& [name, kernel] : pipeline.kernels()) all.push_back(kernel);
    }
    code_ = cached_kernels(all, target);
    auto next = code_.begin();
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      LoweredPipeline& pipeline = lowered.pipelines[i];
      if (pipeline.plan.routine) continue;
      if (pipeline.pieces) entries_[i].pieces = next++->entry;
      pipeline.plan.symbol = next->symbol;
      entries_[i].block = next++->entry;
      if (pipeline.merge) entries_[i].merge = next++->entry;
    }
  }

  std::vector<CompiledKernel> code_;
  std::vector<HostKernels> entries_;
};

class CompiledRegion final : public Executable {
 public:
  explicit CompiledRegion(const Region& region)
      : region_(region),
        target_(make_target(region.tuning.triple, region.tuning.processor, region.fast_math)),
        usual_(region, {}, target_) {}

  void run(Frame& frame) const override {
    if (target_.is_foreign) throw UnsupportedError("code for " + target_.triple + " cannot run on this machine");
    if (usual_.run(frame, region_.tuning)) return;
    std::call_once(once_,
                   [&] { even_ = std::make_unique<Kernels>(region_, Machine{.follows_lists = false}, target_); });
    even_->run(frame, region_.tuning);
  }

  [[nodiscard]] bool prepare(Preparation& preparation) const override {
    return !target_.is_foreign && usual_.prepare(preparation, region_.tuning);
  }

  [[nodiscard]] std::optional<std::string> dump(std::string_view stage) const override {
    if (std::ranges::count(stages, stage) == 0) return std::nullopt;
    return usual_.lowered.for_each_pipeline([&](std::size_t pipeline) { return code_of(pipeline, stage); });
  }

  [[nodiscard]] std::vector<KernelListing> listings(bool with_code) const override {
    std::vector<KernelListing> all = usual_.lowered.listings();
    for (std::size_t number = 0; with_code && number < all.size(); ++number) {
      for (const std::string_view stage : stages) all[number].code.emplace_back(stage, code_of(number, stage));
    }
    return all;
  }

  [[nodiscard]] std::string explain() const override {
    return fmt::format("cpu: {} with {}-bit vectors\n{}", target_.processor, target_.vector_bits,
                       to_text(*usual_.lowered.module, usual_.lowered.schedule));
  }

 private:
  [[nodiscard]] std::string code_of(std::size_t pipeline, std::string_view stage) const {
    if (stage == "loops") return usual_.lowered.dump_loops(pipeline);
    return usual_.lowered.dump(pipeline, [&](const loop::Kernel& kernel, const std::string& name) {
      return stage == "llvm" ? llvm_text(kernel, target_, name) : assembly_text(kernel, target_, name);
    });
  }

  Region region_;
  Target target_;
  Kernels usual_;
  /// Deals items out evenly. It is compiled when a call first meets a very long list.
  mutable std::unique_ptr<Kernels> even_;
  mutable std::once_flag once_;
};

class CpuNplike final : public CompilingNplike {
 public:
  CpuNplike()
      : CompilingNplike({.name = "cpu",
                         .primary_types = {"numpy:ndarray", "numpy:memmap", "numpy:recarray", "c++:tracefuse::Buffer",
                                           "c++:std::vector", "c++:std::span", "c++:std::array",
                                           "~c++:Eigen::PlainObjectBase", "~c++:Eigen::MapBase"}}) {}

  [[nodiscard]] std::unique_ptr<Executable> compile(const Region& region) const override {
    return std::make_unique<CompiledRegion>(region);
  }
};

}  // namespace
}  // namespace cpu

std::shared_ptr<const CompilingNplike> make_cpu_nplike() { return std::make_shared<cpu::CpuNplike>(); }

}  // namespace tracefuse::detail
