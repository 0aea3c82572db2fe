#pragma once

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "choices.h"
#include "tracefuse/runtime/execution.h"

namespace tracefuse::detail {

/// A node's value on one device.
using Copy = std::pair<NodeId, Device>;

struct PlacedRegion {
  Site site;
  Region region;
  std::map<NodeId, Choice> choices{};
};

struct PlacedTransfer {
  Transfer transfer;
  /// The first node that reads the copy. None if only a result does.
  std::optional<NodeId> reader;
  /// Whether `to_device` or `to_host` asked for it.
  bool is_explicit = false;
};

struct PlacedJump {
  Jump jump;
  /// The loop or the branch that it is a step of.
  NodeId owner = 0;
};

/// The placed graph: where each node runs, and each copy between devices, in the order that they happen.
/// A node that only rearranges its operand, or has none on a device, is computed on each device that uses it.
struct Placement {
  /// The user's own transfers are gone from it, as they have done their work by steering the others.
  std::shared_ptr<const Module> module;
  std::vector<std::variant<PlacedRegion, PlacedTransfer, PlacedJump>> steps;
  /// For each step, what no later one reads.
  std::vector<std::vector<Copy>> released{};
};

/// Each node follows its operands, to a GPU where they are mixed, and goes to the next candidate if one declines.
/// A value goes to a device once, however many nodes read it there.
Placement place(const Module& module, const Candidates& candidates);

/// Fills `released`, and each region's `last_uses`. Of the inputs, only the `writable` ones are among them.
void find_last_uses(Placement& placement, const std::set<std::size_t>& writable);

/// The IR text with a line for each transfer, and the back end as a comment on each other line.
std::string to_text(const Placement& placement);
/// A node's back end and the reason.
std::string explain(const Node& node, const Choice& choice);
/// A line of that for each node.
std::string explain(const PlacedRegion& placed);
std::string explain(const Module& module, const PlacedTransfer& placed);
std::string explain(const Module& module, const PlacedJump& placed);
/// The same, without its node and line.
std::string describe(const Module& module, const PlacedJump& placed);

}  // namespace tracefuse::detail
