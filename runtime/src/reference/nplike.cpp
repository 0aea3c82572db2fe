#include "reference.h"
#include "tracefuse/runtime/compiling_nplike.h"

namespace tracefuse::detail {
namespace reference {
namespace {

class Interpreter final : public Executable {
 public:
  explicit Interpreter(Region region) : region_(std::move(region)) {}

  void run(Frame& frame) const override {
    const Module& module = *region_.module;
    for (const NodeId id : region_.nodes) {
      frame.interrupts.poll();
      Call call{module, module[id], {}, frame};
      for (const Obligation& obligation : obligations(module, call.node)) obligation.check(frame.sizes);
      for (const NodeId operand : call.node.operands) {
        const Buffer& buffer = frame.values[operand];
        call.operands.push_back(module[operand].op == Op::input ? packed_copy(buffer) : buffer);
      }
      const bool on_lists = has(call.node.op, property::ragged) ||
                            (!call.operands.empty() && module.type(call.node.operands[0]).is_axis());
      frame.values[id] = on_lists ? evaluate_ragged(call) : evaluate_dense(call);
    }
    for (const NodeId id : region_.nodes) {
      if (!region_.escapes[id]) frame.values[id] = {};
    }
  }

 private:
  Region region_;
};

class ReferenceNplike final : public CompilingNplike {
 public:
  ReferenceNplike() : CompilingNplike({.name = "reference", .primary_types = {"numpy:ndarray"}, .is_opt_in = true}) {}

  [[nodiscard]] std::unique_ptr<Executable> compile(const Region& region) const override {
    return std::make_unique<Interpreter>(region);
  }
};

}  // namespace
}  // namespace reference

std::shared_ptr<const CompilingNplike> make_reference_nplike() {
  return std::make_shared<reference::ReferenceNplike>();
}

}  // namespace tracefuse::detail
