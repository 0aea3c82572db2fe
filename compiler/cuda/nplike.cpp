#include "nplike.h"

#include <fmt/format.h>

#include <mutex>

#include "../cache/disk_cache.h"
#include "../cache/memory_cache.h"
#include "emit_pipeline.h"
#include "nvrtc.h"

namespace tracefuse::detail {
namespace cuda {
namespace {

constexpr Machine gpu{.lanes = warp_threads, .is_grid = true, .follows_lists = false};
// The PTX that is shown where no GPU has said otherwise.
constexpr int usual_capability = 80;

std::string cached_image(const std::string& source, const std::vector<std::string>& options) {
  static auto& cache = *new MemoryCache<std::string>;
  const Nvrtc& nvrtc = Nvrtc::get();
  const std::string key = digest(fmt::format("NVRTC {} {}\n{}", nvrtc.version(), fmt::join(options, " "), source));
  if (auto held = cache.find(key)) return *std::move(held);
  std::optional<std::string> image = load_from_disk(key);
  if (!image) {
    count(Counter::kernel_compiles);
    image = nvrtc.compile(source, options);
    store_on_disk(key, *image);
  }
  cache.add(key, *image);
  return *std::move(image);
}

class CompiledRegion final : public Executable {
 public:
  explicit CompiledRegion(const Region& region)
      : device_(region.device), lowered_(region, gpu), options_(region.tuning.nvrtc_options) {
    // Otherwise ptxas fuses a multiplication and an addition, which changes their bits.
    options_.insert(options_.end(), {"--std=c++17", region.fast_math ? "--fmad=true" : "--fmad=false"});
    std::vector<GridPipeline> pipelines;
    for (const LoweredPipeline& pipeline : lowered_.pipelines) {
      const std::size_t number = pipelines.size();
      forms_.push_back({.is_wide = is_chained(pipeline.plan)});
      pipelines.push_back(
          {&pipeline.plan, [this, number](GroupForm form, int capability) { return image(number, form, capability); }});
    }
    grid_ = make_grid_executable(region, std::move(pipelines));
  }

  void run(Frame& frame) const override {
    for (const auto& [node, buffer] : tables()) frame.values[node] = buffer;
    grid_->run(frame);
    lowered_.add_aliases(frame);
  }

  [[nodiscard]] std::optional<std::string> dump(std::string_view stage) const override {
    if (stage == "loops")
      return lowered_.for_each_pipeline([&](std::size_t number) { return lowered_.dump_loops(number); });
    if (stage != "cuda" && stage != "ptx") return std::nullopt;
    const std::scoped_lock lock(mutex_);
    const std::string source =
        prelude + lowered_.for_each_pipeline([&](std::size_t number) { return source_of(number); });
    return stage == "cuda" ? source : cached_image(source, with_options({Nvrtc::get().target(capability_, true)}));
  }

  [[nodiscard]] std::vector<KernelListing> listings(bool with_code) const override {
    std::vector<KernelListing> all = lowered_.listings();
    const std::scoped_lock lock(mutex_);
    for (std::size_t number = 0; with_code && number < all.size(); ++number)
      all[number].code = {{"loops", lowered_.dump_loops(number)}, {"cuda", source_of(number)}};
    return all;
  }

  [[nodiscard]] std::string explain() const override {
    return fmt::format(
        "{}: a launch for each pipeline, one more to merge accumulations, and one for pieces of long lists\n{}",
        device_.str(), to_text(*lowered_.module, lowered_.schedule));
  }

 private:
  [[nodiscard]] std::string source_of(std::size_t pipeline) const {
    return emit_pipeline(*lowered_.module, lowered_.pipelines[pipeline], forms_[pipeline], std::to_string(pipeline));
  }

  [[nodiscard]] std::vector<std::string> with_options(std::vector<std::string> options) const {
    options.insert(options.end(), options_.begin(), options_.end());
    return options;
  }

  // Line tables leave the machine code as it is, and let profilers and sanitizers name a line.
  std::string image(std::size_t pipeline, GroupForm form, int capability) const {
    std::string code = cached_image(prelude + emit_pipeline(*lowered_.module, lowered_.pipelines[pipeline], form),
                                    with_options({Nvrtc::get().target(capability, false), "--generate-line-info"}));
    const std::scoped_lock lock(mutex_);
    forms_[pipeline] = form;
    capability_ = capability;
    return code;
  }

  // Constants are part of the program, and go to the GPU once.
  const std::vector<std::pair<NodeId, Buffer>>& tables() const {
    const std::scoped_lock lock(tables_mutex_);
    while (tables_.size() < lowered_.tables.size()) {
      const auto& [node, buffer] = lowered_.tables[tables_.size()];
      tables_.emplace_back(node, transferred(buffer, device_));
    }
    return tables_;
  }

  Device device_;
  LoweredRegion lowered_;
  std::vector<std::string> options_;
  std::unique_ptr<Executable> grid_;

  mutable std::mutex mutex_;
  /// What each pipeline was last compiled for.
  mutable std::vector<GroupForm> forms_;
  mutable int capability_ = usual_capability;
  mutable std::mutex tables_mutex_;
  mutable std::vector<std::pair<NodeId, Buffer>> tables_;
};

class CudaNplike final : public CompilingNplike {
 public:
  CudaNplike()
      : CompilingNplike({.name = "cuda", .primary_types = {"tracefuse:DeviceArray"}, .devices = {Device::Kind::cuda}}) {
  }

  [[nodiscard]] std::unique_ptr<Executable> compile(const Region& region) const override {
    return std::make_unique<CompiledRegion>(region);
  }
};

}  // namespace
}  // namespace cuda

std::shared_ptr<const CompilingNplike> make_cuda_nplike() { return std::make_shared<cuda::CudaNplike>(); }

}  // namespace tracefuse::detail
