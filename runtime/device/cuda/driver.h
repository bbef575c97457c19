// The CUDA driver. weft works in each device's primary context, as the CUDA runtime and PyTorch do.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "support/os/shared_library.h"

namespace weft::cuda {

/// A context, module, function, stream or graph; or a library's own object.
using Handle = void*;

/// `CUDA_KERNEL_NODE_PARAMS`
struct KernelParameters {
  Handle function;
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  void** arguments;
  std::array<void*, 3> unused;
};

// Device addresses are pointers here, which are passed as the driver's 64-bit integers are.
// clang-format off
#define WEFT_DRIVER_FUNCTIONS(X)                                                              \
  X(init, cuInit, int, unsigned)                                                              \
  X(error_text, cuGetErrorString, int, int, const char**)                                     \
  X(device_count, cuDeviceGetCount, int, int*)                                                \
  X(device, cuDeviceGet, int, int*, int)                                                      \
  X(device_name, cuDeviceGetName, int, char*, int, int)                                       \
  X(device_attribute, cuDeviceGetAttribute, int, int*, int, int)                              \
  X(total_memory, cuDeviceTotalMem_v2, int, size_t*, int)                                     \
  X(primary_context, cuDevicePrimaryCtxRetain, int, Handle*, int)                             \
  X(push_context, cuCtxPushCurrent_v2, int, Handle)                                           \
  X(pop_context, cuCtxPopCurrent_v2, int, Handle*)                                            \
  X(set_context, cuCtxSetCurrent, int, Handle)                                                \
  X(context_device, cuCtxGetDevice, int, int*)                                                \
  X(wait_for_context, cuCtxSynchronize, int, void)                                            \
  X(allocate, cuMemAlloc_v2, int, void**, size_t)                                             \
  X(free, cuMemFree_v2, int, void*)                                                           \
  X(memory_info, cuMemGetInfo_v2, int, size_t*, size_t*)                                      \
  X(allocate_pinned, cuMemHostAlloc, int, void**, size_t, unsigned)                           \
  X(free_pinned, cuMemFreeHost, int, void*)                                                   \
  X(copy, cuMemcpyAsync, int, void*, const void*, size_t, Handle)                             \
  X(load_module, cuModuleLoadData, int, Handle*, const void*)                                 \
  X(unload_module, cuModuleUnload, int, Handle)                                               \
  X(function, cuModuleGetFunction, int, Handle*, Handle, const char*)                         \
  X(launch, cuLaunchKernel, int, Handle, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, unsigned, Handle, void**, void**)                                               \
  X(create_stream, cuStreamCreate, int, Handle*, unsigned)                                    \
  X(destroy_stream, cuStreamDestroy_v2, int, Handle)                                          \
  X(wait_for_stream, cuStreamSynchronize, int, Handle)                                        \
  X(create_event, cuEventCreate, int, Handle*, unsigned)                                      \
  X(destroy_event, cuEventDestroy_v2, int, Handle)                                            \
  X(record_event, cuEventRecord, int, Handle, Handle)                                         \
  X(query_event, cuEventQuery, int, Handle)                                                   \
  X(wait_for_event, cuEventSynchronize, int, Handle)                                          \
  X(order_after, cuStreamWaitEvent, int, Handle, Handle, unsigned)                            \
  X(query_stream, cuStreamQuery, int, Handle)                                                 \
  X(begin_capture, cuStreamBeginCapture_v2, int, Handle, int)                                 \
  X(end_capture, cuStreamEndCapture, int, Handle, Handle*)                                    \
  X(create_graph, cuGraphCreate, int, Handle*, unsigned)                                      \
  X(add_kernel_node, cuGraphAddKernelNode_v2, int, Handle*, Handle, const Handle*, size_t,    \
    const KernelParameters*)                                                                  \
  X(add_graph_node, cuGraphAddChildGraphNode, int, Handle*, Handle, const Handle*, size_t,    \
    Handle)                                                                                   \
  X(update_kernel_node, cuGraphExecKernelNodeSetParams_v2, int, Handle, Handle,               \
    const KernelParameters*)                                                                  \
  X(update_graph_node, cuGraphExecChildGraphNodeSetParams, int, Handle, Handle, Handle)       \
  X(destroy_graph, cuGraphDestroy, int, Handle)                                               \
  X(instantiate, cuGraphInstantiateWithFlags, int, Handle*, Handle, uint64_t)                 \
  X(destroy_instance, cuGraphExecDestroy, int, Handle)                                        \
  X(launch_instance, cuGraphLaunch, int, Handle, Handle)

// X(weft's name, the toolkit's name, value)
#define WEFT_DRIVER_CONSTANTS(X)                                                              \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                \
  X(kNoContext, CUDA_ERROR_INVALID_CONTEXT, 201)                                              \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                                     \
  X(kUntimedEvent, CU_EVENT_DISABLE_TIMING, 2)                                                \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                       \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                       \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                           \
  X(kPinnedForAllDevices, CU_MEMHOSTALLOC_PORTABLE, 1)                                        \
  X(kIndependentStream, CU_STREAM_NON_BLOCKING, 1)                                            \
  X(kCaptureOwnThread, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)
// clang-format on

WEFT_DRIVER_CONSTANTS(WEFT_DEFINE_CONSTANT)
inline constexpr std::nullptr_t kDefaultStream = nullptr;
/// weft uses no more.
inline constexpr int kMaxDevices = 64;

struct Driver {
  WEFT_DRIVER_FUNCTIONS(WEFT_DECLARE_FUNCTION)
  /// The first version of `cuEventElapsedTime`, since drivers before 12.8 lack the second.
  int (*time_between)(float*, Handle, Handle) = nullptr;
};

/// Throws `Error`, saying why, if there is no GPU to use.
const Driver& driver();

/// Throws `Error` unless the driver's `status` is success. `action` completes "CUDA cannot".
void check(int status, const char* action);

/// Throws `Error` unless there is a device of this number.
void check_index(int64_t index);

/// The index, or for -1 the current device.
int chosen_or_current(int64_t index);

/// Whether weft has entered its context.
bool has_started(int index);

/// Whether any GPU has passed `check_index`. Until then, every tensor is on the CPU.
bool is_in_use();

/// The compute capability, such as 90 for 9.0.
int architecture_of(int index);
int multiprocessors_of(int index);
int64_t total_bytes_of(int index);

/// Waits for all work on a device, the host's own included. -1 is the current device.
void wait_for_device(int64_t index);

/// Makes a device's primary context the thread's own for a scope, and then gives the host's back.
class Context {
 public:
  explicit Context(int index);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
};

}  // namespace weft::cuda
