#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tracefuse/ir/node.h"
#include "tracefuse/runtime/kernel_abi.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

/// A dimension that a pipeline cuts into blocks. The first is cut freely and determines the others.
struct Span {
  enum class Kind : std::uint8_t {
    rows,
    /// `factor` items for each of the parent's.
    scaled,
    /// The items of lists that exist before the pipeline runs.
    listed,
    /// The items of lists that each block makes, and so numbers from zero.
    made,
  };

  Kind kind = Kind::rows;
  Size size{};
  int parent = -1;
  Size factor = 1;
  NodeId axis = 0;
  /// Whether it is made, or scaled from one that is.
  bool block_relative = false;
};

/// A result that blocks leave in scratch, to be joined in order.
struct JoinedColumn {
  NodeId node = 0;
  int slot = 0;
  int span = 0;
  /// For positions in a block-relative span: that span, whose start is added to them.
  std::optional<int> rebase{};
  /// Items for each position of the span.
  Size width = 1;
};

/// An accumulation's state: `count` of them for each task, or one for each of `count` pieces of long lists.
struct Partial {
  NodeId node = 0;
  DType dtype = DType::float64;
  Size count;
  bool is_of_pieces = false;
};

/// What a block asks of a scratch slot: `width` items for each position of `span`, and `extra` more.
struct Room {
  int slot = 0;
  DType dtype = DType::int64;
  int span = 0;
  Size width{};
  std::int64_t extra = 0;
};

/// Thrown where a block makes too many items to hold. It is no fault of the data: the caller runs it another way.
struct Overload : std::exception {
  /// Whether one list has them all, so that smaller blocks would not help.
  bool is_one_list = false;
};

/// What a kernel's non-zero result stands for.
struct FailureSite {
  Failure failure;
  std::shared_ptr<const Origin> origin;
  /// Whether the kernel names a row, and the span that it is counted in, if there is one.
  bool names_row = false;
  std::optional<int> span{};
  /// Thrown in place of the failure.
  std::optional<Overload> overload{};

  [[noreturn]] void raise_at(std::int64_t row) const;
};

constexpr int range_word(int span) { return Word::first_range + (2 * span); }
/// How many positions of a span a block has, by the words that its kernel left.
inline std::int64_t extent_of(int span, const std::vector<std::int64_t>& words) {
  return words[range_word(span) + 1] - words[range_word(span)];
}

/// A run-time argument: a size, or with `stride_of` the stride of that node along `axis` in units of `unit` bytes.
struct Parameter {
  Size size{};
  std::optional<NodeId> stride_of{};
  int axis = 0;
  int unit = 1;

  [[nodiscard]] std::int64_t value_in(const Frame& frame) const;
  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// A pointer argument: a node's buffer, or a partial by its number.
struct Pointer {
  std::uint32_t number = 0;
  bool is_partial = false;

  friend bool operator==(const Pointer&, const Pointer&) = default;
};

/// A result that starts with the items of `base`, and of which the kernel writes only some.
struct Overwrite {
  NodeId node = 0;
  NodeId base = 0;
  /// Whether nothing reads the old items any more, so that their memory can be taken unless it is shared.
  bool may_take = false;
};

/// A node that a library computes in place of a kernel: a matrix product, or a sort of long rows.
struct Routine {
  NodeId node = 0;
  /// Those between it and the buffers that it reads.
  std::set<NodeId> views{};
};

/// All that an executor needs to know of a pipeline, whichever back end compiled its kernels.
struct PipelinePlan {
  std::vector<Span> spans;
  /// For each span, the items that each stage works through for one of its positions.
  std::vector<std::vector<Size>> work;
  /// Fewer rows in a block would leave lanes or cache lines part empty.
  std::int64_t least_rows = 1;
  /// The lengths of the loops over lanes that stay within a row.
  std::vector<Size> runs;
  /// The positions in each row of a loop that the kernel shares among parts.
  Size shared_run = 1;
  std::vector<Room> rooms;
  std::vector<Parameter> parameters;
  std::vector<Pointer> pointers;
  std::vector<Obligation> obligations;
  /// Results that kernels write in place.
  std::vector<NodeId> results;
  std::optional<Overwrite> overwrite;
  std::optional<Routine> routine;
  std::vector<JoinedColumn> columns;
  std::vector<Partial> partials;
  std::vector<FailureSite> failures;
  /// Buffers that nothing later reads.
  std::vector<NodeId> released;
  /// For profiles.
  std::string work_done;
  std::string symbol;

  /// Whether only the data tell how long one of its columns is.
  [[nodiscard]] bool has_unknown_length() const;
};

class Scratch;
/// Gives a scratch slot room for `count` items, or returns null.
using Reserve = void* (*)(Scratch*, std::int64_t slot, std::int64_t count, std::int64_t item_size);
/// Returns zero, one more than the number of a failure site, or -1 when out of scratch memory.
using HostKernel = std::int64_t (*)(std::int64_t* words, void* const* pointers, Scratch*, Reserve);

/// In the order that they run. A routine has none, and all else has `block`.
struct HostKernels {
  HostKernel pieces = nullptr;
  HostKernel block = nullptr;
  HostKernel merge = nullptr;
};

/// Runs a pipeline on all threads.
void run_pipeline(const Module& module, const PipelinePlan& plan, const HostKernels& kernels, const Tuning& tuning,
                  Frame& frame);

}  // namespace tracefuse::detail
