#pragma once

#include <functional>

#include "tracefuse/stream.h"

namespace tracefuse::detail {

/// The work of one pass, on chunks that are numbered from 0.
struct LaneWork {
  std::size_t chunks = 0;
  std::size_t lanes = 2;
  /// Whether a chunk's read may overlap with others. Those that may not are made one at a time, in order.
  std::function<bool(std::size_t)> may_overlap;
  std::function<Stream::Values(std::size_t)> read;
  std::function<Stream::Values(std::size_t, Stream::Values)> compute;
  /// Gets the results one at a time, in order.
  std::function<void(const Stream::Values&)> take;
  /// Called now and then on the caller's thread, with the number of results taken. It may throw, to stop the work.
  std::function<void(std::size_t)> watch;
};

/// Each lane is a thread that reads a chunk and computes it while it is in that core's cache, as the others do theirs.
/// The error that is thrown is that of the lowest chunk.
void run_lanes(const LaneWork& work);

}  // namespace tracefuse::detail
