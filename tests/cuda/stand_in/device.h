// A stand-in for the driver and the libraries of CUDA, so that tests can run weft's CUDA code with
// no GPU. It is built against the toolkit's own headers. It says nothing about speed.
//
// Work is queued, and runs only when the host waits for its stream. Device memory is unreadable
// except while that happens, and each access to it is checked.
#pragma once
#include <cuda.h>

#include <bit>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace stand_in {

inline constexpr int kDeviceCount = 2;
inline constexpr size_t kDeviceBytes = size_t{256} << 20;

/// Every entry point holds this, but for NVRTC's.
std::mutex& global_lock();
/// -1 if the thread has no context.
int current_device();

/// Makes the call under the lock, if the thread has a context and nothing has failed.
CUresult in_context(const std::function<CUresult()>& call);
/// As on a GPU, all later calls then fail too.
void fail(CUresult status, const std::string& reason);
CUresult failure();

/// Counts an event, for tests to ask about with `stand_in_count`. Call under the lock.
void note(const std::string& event);

/// What a tensor core keeps of a float32.
inline double to_tf32(double value) {
  constexpr uint32_t kDropped = (1 << 13) - 1;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~kDropped);
}

template <typename T>
CUresult give(T* target, std::type_identity_t<T> value) {
  *target = value;
  return CUDA_SUCCESS;
}
inline CUresult success_if(bool condition) {
  return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

using Work = std::function<void()>;
/// Adds work to a stream of the current device, or to the graph that it is capturing.
CUresult enqueue(CUstream stream, Work work);
struct Bytes {
  const void* address;
  int64_t count;
};
/// Queues a library's work, which fails unless all that memory is the current device's by then.
bool enqueue_call(const char* name, CUstream stream, const std::vector<Bytes>& memory,
                  const Work& work);
/// Null if a GPU would refuse it.
Work launch_of(const CUDA_KERNEL_NODE_PARAMS& launch);

// Device memory.
void* allocate(int device, size_t bytes);
size_t live_bytes(int device);
bool release(void* block);
bool is_device_address(const void* address);
/// Whether one allocation holds all of the bytes: on that device or, for -1, on any.
bool is_allocated(int device, const void* address, size_t bytes);
void set_accessible(bool accessible);

/// A kernel that was compiled for the host.
struct Kernel {
  void (*run)(void* const* arguments);
  /// Each argument's size, and then a 0.
  const size_t* argument_sizes;
  /// Whether its threads ever wait for one another.
  bool cooperates;
  /// Where its own constants and shared memory are.
  const char* image_begin;
  const char* image_end;
};
void run_grid(const Kernel& kernel, int device, unsigned blocks, unsigned threads,
              void* const* arguments);

}  // namespace stand_in
