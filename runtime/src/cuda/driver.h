#pragma once

#include <cstddef>
#include <string>

// The driver's functions that we call: our name, the exported symbol, its parameters. Symbols carry their version,
// since the bare names keep the first, 32-bit interface. A test checks this table against the toolkit's header.
// clang-format off
#define TRACEFUSE_DRIVER_FUNCTIONS(X) \
  X(initialise,         cuInit,                   (unsigned)) \
  X(error_name,         cuGetErrorName,           (int, const char**)) \
  X(error_text,         cuGetErrorString,         (int, const char**)) \
  X(device_count,       cuDeviceGetCount,         (int*)) \
  X(device,             cuDeviceGet,              (int*, int)) \
  X(device_name,        cuDeviceGetName,          (char*, int, int)) \
  X(device_attribute,   cuDeviceGetAttribute,     (int*, int, int)) \
  X(device_memory,      cuDeviceTotalMem_v2,      (std::size_t*, int)) \
  X(retain_context,     cuDevicePrimaryCtxRetain, (void**, int)) \
  X(push_context,       cuCtxPushCurrent_v2,      (void*)) \
  X(pop_context,        cuCtxPopCurrent_v2,       (void**)) \
  X(wait_for_context,   cuCtxSynchronize,         ()) \
  X(allocate,           cuMemAlloc_v2,            (void**, std::size_t)) \
  X(release,            cuMemFree_v2,             (void*)) \
  X(allocate_pinned,    cuMemHostAlloc,           (void**, std::size_t, unsigned)) \
  X(upload,             cuMemcpyHtoDAsync_v2,     (void*, const void*, std::size_t, void*)) \
  X(download,           cuMemcpyDtoHAsync_v2,     (void*, const void*, std::size_t, void*)) \
  X(copy,               cuMemcpyDtoDAsync_v2,     (void*, const void*, std::size_t, void*)) \
  X(fill,               cuMemsetD8Async,          (void*, unsigned char, std::size_t, void*)) \
  X(pointer_attribute,  cuPointerGetAttribute,    (void*, int, const void*)) \
  X(create_stream,      cuStreamCreate,           (void**, unsigned)) \
  X(wait_for_stream,    cuStreamSynchronize,      (void*)) \
  X(stream_await_event, cuStreamWaitEvent,        (void*, void*, unsigned)) \
  X(create_event,       cuEventCreate,            (void**, unsigned)) \
  X(record_event,       cuEventRecord,            (void*, void*)) \
  X(query_event,        cuEventQuery,             (void*)) \
  X(wait_for_event,     cuEventSynchronize,       (void*)) \
  X(destroy_event,      cuEventDestroy_v2,        (void*)) \
  X(load_module,        cuModuleLoadData,         (void**, const void*)) \
  X(find_function,      cuModuleGetFunction,      (void**, void*, const char*)) \
  X(unload_module,      cuModuleUnload,           (void*)) \
  X(launch,             cuLaunchKernel,           (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                                   unsigned, void*, void**, void**))

// The enumerators that we use: our name, the driver's, the value.
#define TRACEFUSE_DRIVER_CONSTANTS(X) \
  X(out_of_memory,        CUDA_ERROR_OUT_OF_MEMORY,                       2) \
  X(not_initialised,      CUDA_ERROR_NOT_INITIALIZED,                     3) \
  X(no_device,            CUDA_ERROR_NO_DEVICE,                         100) \
  X(invalid_image,        CUDA_ERROR_INVALID_IMAGE,                     200) \
  X(ptx_too_new,          CUDA_ERROR_UNSUPPORTED_PTX_VERSION,           222) \
  X(not_ready,            CUDA_ERROR_NOT_READY,                         600) \
  X(illegal_address,      CUDA_ERROR_ILLEGAL_ADDRESS,                   700) \
  X(first_hardware_fault, CUDA_ERROR_HARDWARE_STACK_ERROR,              714) \
  X(launch_failed,        CUDA_ERROR_LAUNCH_FAILED,                     719) \
  X(multiprocessors,      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,      16) \
  X(capability_major,     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,  75) \
  X(capability_minor,     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,  76) \
  X(pointer_ordinal,      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,            9) \
  X(event_without_timing, CU_EVENT_DISABLE_TIMING,                        2)
// clang-format on

namespace tracefuse::detail {

/// libcuda, loaded on first use and never unloaded. Handles and device addresses are plain pointers here.
struct Driver {
#define TRACEFUSE_CONSTANT(name, original, value) static constexpr int name = value;
  TRACEFUSE_DRIVER_CONSTANTS(TRACEFUSE_CONSTANT)
#undef TRACEFUSE_CONSTANT

  template <class Signature>
  using Pointer = Signature*;
#define TRACEFUSE_MEMBER(name, symbol, parameters) Pointer<int parameters> name = nullptr;
  TRACEFUSE_DRIVER_FUNCTIONS(TRACEFUSE_MEMBER)
#undef TRACEFUSE_MEMBER

  /// Throws DeviceError, which says what is missing and how to get it.
  static const Driver& get();
  /// Unless `result` is success, throws an error that names `action`, the cause and what to do.
  void check(int result, const char* action) const;
};

}  // namespace tracefuse::detail
