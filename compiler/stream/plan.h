#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "merging.h"
#include "step.h"

namespace tracefuse::detail {

/// One sweep over the rows of the inputs that share a dimension.
struct Pass {
  CutDimension dimension;
  /// Computes, once, the costly values that each chunk needs whole.
  std::optional<Step> prepare;
  Step chunk;
  Merging merging;
};

/// How a call with lazy arguments runs. It serves all sizes.
struct Plan {
  /// A result that a pass gives chunk by chunk.
  struct RowResult {
    std::size_t pass = 0;
    std::size_t slot = 0;
    std::size_t axis = 0;
    /// Along that axis, in one chunk.
    Size length{};
  };

  std::shared_ptr<const FedModule> fed;
  CutAxes axes{};
  bool is_pinned_to_gpu = false;
  /// The buffers to read of each lazy feed that does not stream. Its slot is its position.
  std::map<std::size_t, std::vector<bool>> loaded{};
  std::vector<Pass> passes{};
  /// The slots of sizes that passes count.
  std::map<std::string, std::size_t> sizes{};
  /// By the position of the output.
  std::map<std::size_t, RowResult> row_results{};
  /// Computes the other outputs.
  std::optional<Step> last{};
  /// The steps that need all rows of something that could otherwise have streamed.
  std::vector<std::string> obstacles{};

  /// Its programs in order, each with a heading.
  [[nodiscard]] std::vector<std::pair<std::string, const Program*>> steps() const;
  [[nodiscard]] std::string explain() const;
  [[nodiscard]] std::string dump(std::string_view stage) const;
};

/// An input with an axis in `axes` streams, unless some step needs it whole.
Plan make_plan(std::shared_ptr<const FedModule> fed, CutAxes axes, const CompileOptions& options, const Tuning& tuning);

}  // namespace tracefuse::detail
