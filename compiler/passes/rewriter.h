#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tracefuse/ir/interner.h"

namespace tracefuse::detail {

/// Builds a module from another, node by node. Every pass on the graph is one `Rule` given to it.
class Rewriter {
 public:
  /// Gets a node whose operands and sizes are already the new module's, and may name a node to stand for it.
  using Rule = std::function<std::optional<NodeId>(Rewriter&, const Node&)>;

  struct Options {
    Rule rule{};
    /// The nodes to copy; by default all.
    std::vector<bool> keep{};
    SizeSubstitution sizes{};
    bool merge_equal_nodes = false;
  };

  static Module rewrite(const Module& source, Options options);

  /// Adds a node, under the same rule, with the origin of the one being rewritten.
  NodeId add(Node node);
  /// By value, since adding a node moves the others.
  [[nodiscard]] Node operator[](NodeId id) const { return result_[id]; }
  [[nodiscard]] const Module& module() const { return result_; }
  /// The node of the old module that is being rewritten.
  [[nodiscard]] NodeId source() const { return source_; }

 private:
  explicit Rewriter(Options options) : options_(std::move(options)) {}
  NodeId copy(Node node);
  NodeId append(Node node);
  [[nodiscard]] Port copy(const Port& port) const;

  Options options_;
  Module result_;
  Interner interner_;
  std::vector<NodeId> mapped_;
  NodeId source_ = 0;
  std::shared_ptr<const Origin> origin_;
};

}  // namespace tracefuse::detail
