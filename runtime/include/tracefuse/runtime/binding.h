#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/array.h"
#include "tracefuse/runtime/nplike.h"

namespace tracefuse::detail {

/// The arguments of one call, checked against a graph's inputs.
struct Binding {
  /// For each part of each input, cut to the items in use. Empty where the graph does not need it.
  std::vector<std::vector<Buffer>> parts;
  SizeValues sizes;
};

/// Matches arguments to a graph's inputs and evaluates its guards.
class Binder {
 public:
  explicit Binder(const Graph& graph);

  [[nodiscard]] Binding bind(std::span<const Array> arguments) const;
  /// The error that the first false guard raises.
  [[nodiscard]] std::optional<Failure> failed_guard(const Binding& binding) const;
  [[nodiscard]] const std::vector<std::vector<bool>>& needed() const { return needed_; }

 private:
  Graph graph_;
  std::vector<std::vector<bool>> needed_;
  std::vector<NodeId> guarded_nodes_;
};

/// The outputs of a finished call.
std::vector<Array> collect_outputs(const Module& module, const Frame& frame);

}  // namespace tracefuse::detail
