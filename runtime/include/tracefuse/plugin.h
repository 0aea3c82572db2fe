// The C interface of a plug-in in a shared library. A plug-in needs this header alone, and links nothing of tracefuse.
//
// Its manifest names, for each op that it offers, a `const struct TracefuseOp` that the library exports.

#ifndef TRACEFUSE_PLUGIN_H
#define TRACEFUSE_PLUGIN_H

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TRACEFUSE_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TRACEFUSE_EXPORT __attribute__((visibility("default")))
#endif

/// Changes whenever one of the structures below does.
#define TRACEFUSE_PLUGIN_VERSION 1

/// Row-major and aligned, in the host's byte order.
struct TracefuseArray {
  void* data;
  /// As NumPy names it: "float32".
  const char* dtype;
  /// The number of a GPU, or -1 for the host.
  int32_t device;
  int32_t ndim;
  const int64_t* shape;
};

struct TracefuseCall {
  const char* op;
  /// What a custom op was given besides arrays. Empty for a built-in op.
  const char* parameters;
  /// To be read only.
  const struct TracefuseArray* operands;
  size_t operand_count;
  /// To be filled.
  const struct TracefuseArray* results;
  size_t result_count;
  /// On a GPU, whose primary context is then current, the `CUstream` to queue the work on.
  void* stream;
  /// Receives the reason for any status but `tracefuse_done`.
  char* reason;
  size_t reason_capacity;
};

enum TracefuseStatus {
  tracefuse_done = 0,
  /// The next back end is asked.
  tracefuse_will_not_handle = 1,
  /// The caller gets a ValueError.
  tracefuse_failed = 2
};

/// Any number of threads may call these functions at once. Each returns a `TracefuseStatus`.
struct TracefuseOp {
  /// Always first: `TRACEFUSE_PLUGIN_VERSION`.
  uint32_t version;
  /// May be null. Asked before each run, and at placement, when there is no data and an unknown size is -1.
  int32_t (*accepts)(const struct TracefuseCall* call);
  int32_t (*run)(const struct TracefuseCall* call);
};
// NOLINTEND(modernize-*, performance-enum-size)

#endif
