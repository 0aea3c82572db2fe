#pragma once

#include <map>
#include <optional>
#include <vector>

#include "feeds.h"

namespace tracefuse::detail {

/// A dimension that passes cut into chunks.
struct CutDimension {
  Size extent;
  /// Symbols for a chunk's first row and for its number of rows.
  Size first;
  Size rows;
};

/// How a node's whole value follows from the chunks.
struct Join {
  enum class Kind : std::uint8_t { concatenate, combine, float_product, best_position };

  Kind kind = Kind::concatenate;
  /// What a chunk computes. For `float_product`: the product, and the binary logarithm of its magnitude.
  /// For `best_position`: the position, the value there, and how many items were searched.
  std::vector<NodeId> partials{};
  Reducer reducer = Reducer::sum;
  std::size_t axis = 0;
};

/// A graph in which nodes have twins that compute one chunk of them.
///
/// A chunk's sizes are symbols of their own, so the type rules prove what is local to it: an index into a whole array
/// does not fit a chunk of that array, nor a chunk of one filter's items a chunk of another's.
struct Twins {
  struct Facts {
    /// Which dimension it is a chunk along.
    std::optional<std::size_t> dimension{};
    /// Whether it is a chunk that is computed from a streamed input.
    bool is_streamed = false;
    /// How many passes must come before it.
    int level = 0;
  };

  /// The nodes of the original, and then the twins. Its outputs are the original's.
  Module module;
  /// By node.
  std::vector<Facts> facts;
  std::vector<CutDimension> dimensions;
  std::map<NodeId, NodeId> twins;
  std::map<NodeId, Join> joins;
  /// For each size that streamed data decide, a chunk's share of it.
  std::map<std::string, NodeId> counts;
  /// The position of each streamed input, and that of its twin.
  std::map<std::size_t, std::size_t> inputs;
  /// A chunk of each output that can be computed so, and the axis along which chunks follow each other.
  std::map<std::size_t, std::pair<Port, std::size_t>> outputs;

  [[nodiscard]] bool has_streamed_twin(NodeId id) const {
    return twins.contains(id) && facts[twins.at(id)].is_streamed;
  }
};

/// For each input, the axis that it streams along, if it does.
using CutAxes = std::vector<std::optional<std::size_t>>;

Twins make_twins(const Module& module, const CutAxes& axes);

}  // namespace tracefuse::detail
