#pragma once

#include <chrono>

#include "tracefuse/runtime/pipeline.h"
#include "tracefuse/runtime/profile.h"

namespace tracefuse::detail {

bool is_profiling();

/// Times one run of a pipeline, if some profile is open.
class Stopwatch {
 public:
  /// The operands must be in the frame.
  Stopwatch(const Module& module, const PipelinePlan& plan, const Frame& frame, Device device);

  [[nodiscard]] bool is_on() const { return timing_.has_value(); }
  /// The results must be complete.
  void stop();

 private:
  const Module& module_;
  const PipelinePlan& plan_;
  const Frame& frame_;
  std::optional<KernelTiming> timing_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace tracefuse::detail
