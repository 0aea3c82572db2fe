#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tracefuse/runtime/binding.h"
#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail {

/// A small dense call, with all worked out that follows from its arguments' shapes and strides. Only its kernels are
/// left to run, on the calling thread. It must not outlive the code that it was prepared from.
class PreparedCall {
 public:
  /// Of arguments and results together.
  static constexpr std::size_t most_arrays = 32;

  struct Result {
    DType dtype;
    std::vector<std::int64_t> shape;
  };

  [[nodiscard]] const std::vector<Result>& results() const { return results_; }
  /// Takes the address of each argument, then that of row-major room for each result.
  /// False where the call must be made the usual way, which will raise any error.
  [[nodiscard]] bool run(std::span<void* const> arrays) const;

 private:
  friend class Preparation;

  struct Place {
    enum class Kind : std::uint8_t { array, temporary, constant };
    Kind kind = Kind::temporary;
    /// An array's position, or a temporary's offset in bytes.
    std::int64_t number = 0;
    void* constant = nullptr;
  };

  struct Launch {
    HostKernels kernels;
    std::vector<std::int64_t> words;
    std::vector<Place> pointers;
  };

  std::vector<Launch> launches_;
  std::vector<Result> results_;
  std::int64_t temporary_bytes_ = 0;
};

/// Goes through a call's pipelines without running them.
class Preparation {
 public:
  Preparation(const Module& module, Binding binding);

  void add_constant(NodeId node, const Buffer& buffer);
  /// False unless it is one small block, whose sizes are known beforehand.
  [[nodiscard]] bool add_pipeline(const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning);
  void add_alias(NodeId alias, NodeId source) { slots_[alias] = slots_.at(source); }
  /// Nothing unless each output is a NumPy array that a kernel writes for it alone.
  [[nodiscard]] std::optional<PreparedCall> finish() &&;

 private:
  struct Slot {
    PreparedCall::Place place;
    std::int64_t bytes = 0;
  };

  std::size_t add_temporary(DType dtype, const Size& count);

  const Module& module_;
  Frame frame_;
  PreparedCall call_;
  std::vector<Slot> memories_;
  /// Positions in `memories_`: by node, and for each launch's pointers.
  std::map<NodeId, std::size_t> slots_;
  std::vector<std::vector<std::size_t>> launch_slots_;
};

}  // namespace tracefuse::detail
