#pragma once

#include <memory>

#include "tracefuse/runtime/nplike.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

/// A back end that takes the graph's primitives, and compiles whole regions of them.
class CompilingNplike : public Nplike {
 public:
  using Nplike::Nplike;

  [[nodiscard]] virtual Refusal refusal(const Module& /*module*/, NodeId /*node*/) const { return std::nullopt; }
  [[nodiscard]] virtual std::unique_ptr<Executable> compile(const Region& region) const = 0;
};

/// Null for one that does not compile.
inline const CompilingNplike* as_compiler(const Nplike* nplike) { return dynamic_cast<const CompilingNplike*>(nplike); }

/// Evaluates node by node with Eigen and plain loops: the oracle for compiled code.
std::shared_ptr<const CompilingNplike> make_reference_nplike();

}  // namespace tracefuse::detail
