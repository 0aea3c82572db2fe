#pragma once

#include <map>
#include <vector>

#include "tracefuse/runtime/binding.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

/// A copy of a node's value in another device's memory.
struct Transfer {
  NodeId node = 0;
  Device from{};
  Device to{};
};

/// A step of a loop or a branch. It reads the condition, passes buffers on all at once, and then perhaps jumps.
struct Jump {
  Device device{};
  /// From a node to a node.
  std::vector<std::pair<NodeId, NodeId>> moves{};
  /// With none, it always jumps.
  std::optional<NodeId> condition{};
  bool jumps_if = true;
  /// The position of a step.
  std::size_t target = 0;
};

/// The node whose buffer an output returns. The host can rebase an argument's own offsets; a GPU returns checked ones.
NodeId returned_node(const Module& module, const Port& output, NodeId part);

/// One call of a placed graph. It holds each node's buffer on each device that has it.
class Execution {
 public:
  Execution(const Module& module, Binding binding);

  void run(const Executable& executable, const Region& region);
  void run(const Transfer& transfer);
  /// Whether it jumps.
  bool run(const Jump& jump);
  void release(NodeId node, Device device) { values_on(device)[node] = {}; }
  /// Writes the arguments that outputs replace, and gives the other outputs.
  [[nodiscard]] std::vector<Array> finish();
  /// After an error: kernels may still be reading the arguments, which the caller is about to let go.
  void abandon() noexcept;

 private:
  std::vector<Buffer>& values_on(Device device);
  /// Whether it lies in an argument that is to be replaced.
  [[nodiscard]] bool is_written(const Buffer& buffer) const;
  void write_arguments();
  void guard_arguments();

  const Module& module_;
  std::map<Device, std::vector<Buffer>> values_;
  /// Its values are those of the region that is running.
  Frame frame_;
  /// By the position of their input.
  std::map<std::size_t, Buffer> written_;
  /// For each GPU, the owners of the arguments on it.
  std::map<Device, std::vector<std::shared_ptr<void>>> lent_;
  /// The arguments that copies against guard pages stand in for.
  std::map<NodeId, Buffer> unguarded_;
};

}  // namespace tracefuse::detail
