#include "nplike.h"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "../lower/lower.h"
#include "kernel_cache.h"

namespace tracefuse::detail {
namespace cpu {
namespace {

// Each retry wastes less than a pass, and few are needed to reach single rows.
constexpr std::int64_t block_shrinkage = 8;

/// A region's kernels under one schedule.
class Kernels {
 public:
  Kernels(const Region& region, const Machine& machine, const Target& target) : lowered(region, machine) {
    const auto entry = [&](const loop::Kernel& kernel) {
      return code_.emplace_back(cached_kernel(kernel, target)).entry;
    };
    for (const LoweredPipeline& pipeline : lowered.pipelines) {
      entries_.push_back({pipeline.pieces ? entry(*pipeline.pieces) : nullptr,
                          pipeline.plan.routine ? nullptr : entry(pipeline.block),
                          pipeline.merge ? entry(*pipeline.merge) : nullptr});
    }
  }

  /// False if the lists that it makes are too long for blocks to hold.
  bool run(Frame& frame, std::int64_t block_work) const {
    for (const auto& [node, buffer] : lowered.tables) frame.values[node] = buffer;
    for (std::size_t next = 0; next < entries_.size();) {
      try {
        run_pipeline(*lowered.module, lowered.pipelines[next].plan, entries_[next], block_work, frame);
        ++next;
      } catch (const Overload& overload) {
        block_work /= block_shrinkage;
        if (overload.is_one_list || block_work == 0) return false;
      }
    }
    lowered.add_aliases(frame);
    return true;
  }

  const LoweredRegion lowered;

 private:
  std::vector<CompiledKernel> code_;
  std::vector<HostKernels> entries_;
};

class CompiledRegion final : public Executable {
 public:
  explicit CompiledRegion(const Region& region)
      : region_(region), target_(make_target(region.tuning.processor, region.fast_math)), usual_(region, {}, target_) {}

  void run(Frame& frame) const override {
    if (usual_.run(frame, region_.tuning.block_work)) return;
    std::call_once(once_,
                   [&] { even_ = std::make_unique<Kernels>(region_, Machine{.follows_lists = false}, target_); });
    even_->run(frame, region_.tuning.block_work);
  }

  [[nodiscard]] std::optional<std::string> dump(std::string_view stage) const override {
    if (stage == "loops") return usual_.lowered.dump_loops();
    if (stage != "llvm" && stage != "asm") return std::nullopt;
    return usual_.lowered.dump([&](const loop::Kernel& kernel, const std::string& name) {
      return stage == "llvm" ? llvm_text(kernel, target_, name) : assembly_text(kernel, target_, name);
    });
  }

  [[nodiscard]] std::string explain() const override {
    return fmt::format("cpu: {} with {}-bit vectors\n{}", target_.processor, target_.vector_bits,
                       to_text(*usual_.lowered.module, usual_.lowered.schedule));
  }

 private:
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
