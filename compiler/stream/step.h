#pragma once

#include <map>
#include <string>
#include <vector>

#include "twins.h"

namespace tracefuse::detail {

/// Where a step gets one argument.
struct StepInput {
  enum class Kind : std::uint8_t {
    /// All of the feed numbered `number`.
    feed,
    /// The present chunk of it.
    chunk,
    /// What an earlier step left in that slot.
    value,
    /// An array with no items, whose length gives `symbol` its value.
    size,
  };

  Kind kind = Kind::feed;
  std::size_t number = 0;
  std::string symbol{};
  /// Of a feed or a chunk: which buffers the step reads.
  std::vector<bool> parts{};
};

/// A program that computes some nodes of the twinned graph.
struct Step {
  Program program;
  std::vector<StepInput> inputs;
  /// Where its results are kept.
  std::vector<std::size_t> slots;
};

/// What earlier steps have left, by slot.
struct Known {
  std::map<NodeId, std::size_t> nodes;
  std::map<std::string, std::size_t> sizes;
};

/// A port for a node that holds numbers.
Port port_of(const Module& module, NodeId id);
/// The nodes that a step must have for these outputs. One that is known needs only its sizes.
std::vector<bool> nodes_needed(const Twins& twins, const std::vector<Port>& outputs, const Known& known);
/// The graph of a step, and where its arguments come from.
std::pair<Graph, std::vector<StepInput>> extract_step(const Twins& twins, const std::vector<Feed>& feeds,
                                                      std::vector<Port> outputs, const Known& known);

}  // namespace tracefuse::detail
