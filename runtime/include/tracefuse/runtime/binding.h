#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/array.h"

namespace tracefuse::detail {

/// The arguments of one call, checked against a graph's inputs.
struct Binding {
  /// For each part of each input, cut to the items in use. Empty where the graph does not need it.
  std::vector<std::vector<Buffer>> parts;
  /// Of each input.
  std::vector<Device> devices;
  SizeValues sizes;
};

/// Matches arguments to a graph's inputs and evaluates its guards.
class Binder {
 public:
  explicit Binder(const Graph& graph);

  [[nodiscard]] Binding bind(std::span<const Array> arguments) const;
  /// The error that the first false guard raises.
  [[nodiscard]] std::optional<Failure> failed_guard(const Binding& binding) const;
  /// The same for the guards on sizes and numbers alone. `number` gives the value of an input that is one.
  [[nodiscard]] const Guard* failed_guard(const SizeValues& sizes,
                                          const std::function<Scalar(std::size_t)>& number) const;
  /// Whether a guard depends on more than sizes.
  [[nodiscard]] bool guards_values() const;
  [[nodiscard]] const std::vector<std::vector<bool>>& needed() const { return needed_; }

 private:
  Graph graph_;
  std::vector<std::vector<bool>> needed_;
  std::vector<bool> is_guarded_;
  std::vector<NodeId> guarded_nodes_;
};

}  // namespace tracefuse::detail
