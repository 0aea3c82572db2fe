#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {

/// The sizes of a chunk. Each is a multiple of a base, which is a symbol: the chunk's rows, or some lists' items in it.
class ChunkSizes {
 public:
  struct Base {
    Size own;
    Size whole;
    std::size_t dimension = 0;
    /// For rows: where the chunk starts. No chunk knows that of items.
    std::optional<Size> first{};
  };

  void add(const Base& base);
  /// Lets `of_whole` find a multiple that it could not tell from a constant.
  void note(const Size& own);

  [[nodiscard]] const Base* base_of(const Size& own) const;
  [[nodiscard]] Size whole(const Size& own) const { return own.substitute(wholes_); }
  /// A chunk's share of a whole size.
  [[nodiscard]] std::optional<Size> of_whole(const Size& whole) const;
  /// The axes that have a chunk's size.
  [[nodiscard]] std::vector<std::size_t> cut_axes(const Shape& shape) const;

  /// The node for a chunk, given one whose operands are chunks or whole. Empty if it would not be that chunk of the
  /// whole result, or a partial result of a reduction.
  [[nodiscard]] std::optional<Node> localise(const Module& module, Node node) const;

 private:
  bool adapt(const Module& module, Node& node) const;
  bool adapt_reshape(const Shape& from, std::size_t axis, Shape& to) const;

  std::vector<Base> bases_;
  SizeSubstitution wholes_;
  /// Whole sizes, and a chunk's share of each.
  std::vector<std::pair<Size, Size>> noted_;
};

}  // namespace tracefuse::detail
