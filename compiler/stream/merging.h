#pragma once

#include <optional>
#include <vector>

#include "tracefuse/stream.h"
#include "twins.h"

namespace tracefuse::detail {

/// How a pass puts its chunks' results together.
struct Merging {
  /// Takes the `combined` values of some rows, then those of the next rows, and gives those of both.
  std::optional<Program> program{};
  std::vector<std::size_t> combined{};
  /// The axis of each slot whose chunks follow each other.
  std::map<std::size_t, std::size_t> concatenated{};
};

/// The graph of `Merging::program`, for the partial results of these joins in their order.
Graph merge_graph(const Module& module, const std::vector<Join>& joins);

/// Takes partial results in the order of their rows. It combines them in a balanced tree, as a pairwise sum does.
class Merger {
 public:
  explicit Merger(const Merging& merging) : merging_(merging) {}

  void add(const Stream::Values& partial);
  Stream::Values finish();

 private:
  void combine_last_two();

  const Merging& merging_;
  std::int64_t added_ = 0;
  std::vector<std::vector<Array>> stack_;
  std::map<std::size_t, std::vector<Array>> pieces_;
};

}  // namespace tracefuse::detail
