#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/ir/node.h"
#include "tracefuse/ir/type.h"

namespace tracefuse {
namespace detail {

/// An input or output as the user sees it, and the nodes that hold its parts (see `count_parts`).
struct Port {
  std::string name;
  Type type;
  std::vector<NodeId> parts;
  /// For an output that is not returned: the position of the input whose memory it replaces.
  std::optional<std::size_t> target{};
  /// For an input: whether the trace relies on its being contiguous, as a write through its reshape does.
  bool is_row_major = false;
};

/// A scalar that the caller's sizes and scalars determine, and the value that the trace relies on.
struct Guard {
  NodeId value = 0;
  Scalar expected;
  Failure failure;
  std::shared_ptr<const Origin> origin;
};

/// How ports sit in the front end's containers. The compiler only carries it.
struct Nesting {
  std::string tag;
  std::string text;
  std::vector<Nesting> children;
};

/// The SSA graph. Operands, and the nodes that define symbols, come before their users.
class Module {
 public:
  /// Completes the node's type by its op's rule and appends it. Throws if the rule refuses it.
  NodeId append(Node node);

  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_.at(id); }
  [[nodiscard]] const ValueType& type(NodeId id) const { return nodes_.at(id).type; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  /// The node that counts a symbol from data. Symbols of the inputs have none.
  [[nodiscard]] std::optional<NodeId> maker(const std::string& symbol) const;
  /// A node's operands and the makers of its symbols.
  [[nodiscard]] std::vector<NodeId> dependencies(NodeId id) const;
  /// Marks `roots` and all that they depend on.
  [[nodiscard]] std::vector<bool> reachable(std::span<const NodeId> roots) const;
  /// The node whose buffer a part is bound to or returned in: for an input's axis, its raw offsets.
  [[nodiscard]] NodeId storage(NodeId part) const;
  /// The nodes that the outputs' buffers and sizes come from.
  [[nodiscard]] std::vector<NodeId> results() const;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Guard> guards;
  Nesting arguments;
  Nesting returns;

 private:
  std::vector<Node> nodes_;
  std::map<std::string, NodeId> makers_;
};

/// The type that the op's rule gives `node`.
ValueType infer_type(const Module& module, const Node& node);
/// What a node needs of sizes that its type rule could not prove.
std::vector<Obligation> obligations(const Module& module, const Node& node);
/// Throws ValueError unless symbols, ports and guards are consistent with the nodes.
void verify(const Module& module);
/// The body of a loop, one arm of a branch, or all that is outside them.
struct Scope {
  int parent = -1;
  /// The loop or the branch.
  NodeId owner = 0;
};

/// The first scope is the outermost, and the two arms of a branch are neighbours.
struct Scopes {
  std::vector<Scope> all;
  /// By node; -1 for one that no result needs.
  std::vector<int> of_node;
};

/// A node is in a loop if it depends on what that carries, and in an arm if only that arm needs it.
/// Throws ValueError if a carried value is used outside its loop.
Scopes find_scopes(const Module& module);

/// For each part of each input, whether a call reads it.
std::vector<std::vector<bool>> needed_parts(const Module& module);

/// Where each input's buffers are. Nothing for other nodes, and for the host's single numbers, which suit any device.
std::vector<std::optional<Device>> input_devices(const Module& module);
/// The first GPU among those of `nodes`, or else the host, or nothing if none of them has a device.
std::optional<Device> prevailing_device(const std::vector<std::optional<Device>>& devices,
                                        std::span<const NodeId> nodes);
/// For each node, the device that prevails among the arrays it is computed from.
std::vector<std::optional<Device>> node_devices(const Module& module);
/// Sets each output's device to that of its nodes.
void locate_outputs(Module& module);

/// A node's type, op, operands, attributes and origin.
std::string to_text(const Node& node);
/// A comment with the user's line, to stand above its nodes. Empty if that is unknown, or is the line of `previous`.
std::string source_comment(const Origin* origin, const Origin* previous);
/// `nodes` stands in place of the module's own lines of nodes.
std::string to_text(const Module& module, const std::optional<std::string>& nodes = std::nullopt);

}  // namespace detail

/// A traced computation. Immutable and cheap to copy.
class Graph {
 public:
  explicit Graph(detail::Module module);

  [[nodiscard]] std::vector<Type> input_types() const;
  /// Of what a call returns. Arguments that it writes are not among them.
  [[nodiscard]] std::vector<Type> output_types() const;
  /// The sorted, dotted names of the input columns that the outputs depend on.
  [[nodiscard]] std::vector<std::string> needed_columns() const;
  /// The IR text, which `parse` reads back.
  [[nodiscard]] std::string str() const;

  [[nodiscard]] const detail::Module& module() const { return *module_; }

 private:
  std::shared_ptr<const detail::Module> module_;
};

/// Reads IR text. Throws ValueError with the line and column of a mistake.
[[nodiscard]] Graph parse(std::string_view text);

}  // namespace tracefuse
