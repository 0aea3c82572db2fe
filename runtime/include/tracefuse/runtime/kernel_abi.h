#pragma once

// What executors and kernels exchange. NVRTC compiles this file too, so it includes nothing.
namespace tracefuse::detail {

/// The words that change from block to block. Each span's range follows, then the parameters.
/// Where a kernel shares a loop among groups of lanes, each does one part of it.
enum Word : unsigned char {
  row_begin,
  row_end,
  task_number,
  task_is_fresh,
  task_count,
  part_number,
  part_count,
  failed_row,
  /// Whether the results are too large for the caches, and may be written past them.
  streams_results,
  /// Whether the kernel ends as soon as it knows how long its joined columns are.
  only_counts,
  first_range
};

/// A count of the items in new lists stops here, and the call fails.
constexpr long long too_many_items = 1LL << 62U;

/// A group of lanes on a GPU is a warp or a whole thread block.
constexpr int warp_threads = 32;
constexpr int block_threads = 256;

/// The first failure among the launches of one call. It starts as zeros.
struct GridStatus {
  long long failed_launch;
  long long task;
  long long site;
  long long row;
  int lock;
};

/// A thread block computes a square of a matrix product with this side.
constexpr int product_tile = 64;

/// A stack of matrices. Strides count items.
struct StridedMatrices {
  void* data;
  long long matrix_stride;
  long long row_stride;
  long long column_stride;
};

/// The argument of the kernel for matrix products. The product is contiguous.
struct ProductLaunch {
  StridedMatrices left;
  StridedMatrices right;
  void* product;
  long long matrices;
  long long rows;
  long long columns;
  long long depth;
};

/// The start of each kernel's argument.
struct GridLaunch {
  /// Counted from one within a call.
  long long number;
  long long rows;
  /// Zero for the kernels before and after the blocks, which only share their loops among parts.
  long long rows_per_block;
  long long blocks_per_task;
  long long tasks;
  long long parts;
  /// For each group.
  long long scratch_bytes;
  /// Null where it is in shared memory.
  char* scratch;
  /// Null where nothing can fail.
  GridStatus* status;
  /// Zeros: a counter that deals out tasks in order, then a state for each block-relative span and task.
  unsigned long long* chain;
};

}  // namespace tracefuse::detail
