#pragma once

#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/buffer.h"
#include "tracefuse/runtime/interrupts.h"

namespace tracefuse::detail {

/// The state of one call: a buffer for each live node, and the sizes known so far.
/// An axis is held as 64-bit offsets from zero. All but inputs are contiguous.
struct Frame {
  std::vector<Buffer> values;
  SizeValues sizes;
  InterruptWatch interrupts{};

  /// Throws ValueError for a negative size.
  [[nodiscard]] std::int64_t evaluate(const Size& size) const;
  [[nodiscard]] std::vector<std::int64_t> evaluate(const Shape& shape) const;
};

/// Settings that only tests and experiments change.
struct Tuning {
  /// Items in a block. With its inputs and a few intermediates, a block then fits any L2 cache.
  std::int64_t block_work = 16384;
  /// A list with more new items than this, such as combinations, is shared among threads and not held in one block.
  std::int64_t longest_made_list = 1 << 20;
  /// A pipeline whose results take this many bytes writes them past the caches. By default, half the last cache.
  std::optional<std::int64_t> streamed_bytes{};
  /// Results of unknown length that are likely to take this many bytes are counted first. Else memory decides.
  std::optional<std::int64_t> counted_bytes{};
  /// An LLVM processor name; empty for the host's. Code for another architecture's triple can only be read.
  std::string processor{};
  std::string triple{};
  /// More options for NVRTC.
  std::vector<std::string> nvrtc_options{};
  /// Off, the graph runs as traced, which lets tests check the passes.
  bool optimises = true;
  /// Off, each node that computes has a pipeline of its own.
  bool fuses = true;
  /// For a pipeline on the CPU.
  std::int64_t most_threads = std::numeric_limits<std::int64_t>::max();

  /// A block that makes more items than this, or more numbers in rows of them, is cut smaller.
  [[nodiscard]] std::int64_t most_made_in_block() const { return 2 * longest_made_list; }
};

/// Nodes that placement gave to one nplike, to run together.
struct Region {
  std::shared_ptr<const Module> module;
  /// Where its operands are, and its results must be.
  Device device{};
  std::vector<NodeId> nodes{};
  /// By node: whether its buffer is wanted after the region.
  std::vector<bool> escapes{};
  /// The operands from outside that nothing reads after the region, so that it may overwrite them.
  std::set<NodeId> last_uses{};
  /// Of the program's inputs.
  std::map<NodeId, Layout> layouts{};
  bool fast_math = false;
  Tuning tuning{};
};

/// One pipeline of a compiled region, for readers.
struct KernelListing {
  struct Loop {
    std::string domain;
    /// All that it computes, in order.
    std::vector<NodeId> nodes{};
    /// Those that it is run for, and where each is kept.
    std::vector<std::pair<NodeId, std::string>> roots{};
  };

  std::string method;
  std::vector<Loop> loops{};
  /// As a profile names it.
  std::string work{};
  std::string symbol{};
  /// The name and the text of each stage. A line that is a step of a node ends in a comment with its number.
  std::vector<std::pair<std::string, std::string>> code{};
};

class Preparation;

/// A region made ready to run. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void run(Frame& frame) const = 0;
  /// Adds what `run` would do to a prepared call. False if it cannot.
  [[nodiscard]] virtual bool prepare(Preparation& /*preparation*/) const { return false; }
  /// The text of a compilation stage, if this back end has that stage.
  [[nodiscard]] virtual std::optional<std::string> dump(std::string_view /*stage*/) const { return std::nullopt; }
  [[nodiscard]] virtual std::string explain() const { return {}; }
  [[nodiscard]] virtual std::vector<KernelListing> listings(bool /*with_code*/) const { return {}; }
};

}  // namespace tracefuse::detail
