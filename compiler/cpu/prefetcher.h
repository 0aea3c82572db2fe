#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <set>

#include "../lower/loop_ir.h"
#include "target.h"

namespace tracefuse::detail::cpu {

/// Asks for main memory before lanes read it. The processor's own prefetcher stops at each page, and whenever a block
/// turns to another stage. Where later stages go over the same items in cache, they fetch the next block's meanwhile.
class Prefetcher {
 public:
  Prefetcher(llvm::IRBuilder<>& ir, const loop::Kernel& kernel, const Target& target);

  /// For a load of neighbours, or each lane's part of a load of runs.
  void before_load(loop::Value stage, const loop::Instruction& load, llvm::Value* address);
  /// At the start of the body of a loop over lanes.
  void in_trip(loop::Value stage, const loop::Instruction& lanes);

 private:
  struct Source {
    loop::Value first_stage = loop::none;
    bool is_read_again = false;
    /// A variable with the address that has been asked for last.
    llvm::Value* frontier = nullptr;
  };

  void survey(loop::Value stage, loop::Value value, bool in_lanes);
  [[nodiscard]] std::uint64_t vector_bytes(int memory) const;
  void fetch(llvm::Value* address, std::uint64_t bytes, bool into_first_cache);

  llvm::IRBuilder<>& ir_;
  const loop::Kernel& kernel_;
  const Target& target_;
  /// By memory.
  std::map<int, Source> sources_;
  std::set<const loop::Instruction*> loads_down_rows_;
  /// The stages with a long loop, in order.
  std::vector<loop::Value> long_stages_;
};

}  // namespace tracefuse::detail::cpu
