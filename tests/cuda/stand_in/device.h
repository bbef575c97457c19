// A stand-in for the driver, NVRTC and cuBLASLt, so that tests can run weft's CUDA code with no
// GPU. It is built against the toolkit's own headers. It says nothing about speed.
//
// Work is queued, and runs only when the host waits for it. Device memory is unreadable except
// while that happens, and each access to it is checked.
#pragma once
#include <cuda.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

namespace stand_in {

inline constexpr int kDeviceCount = 2;
inline constexpr size_t kDeviceBytes = size_t{256} << 20;

/// Every entry point holds this, but for NVRTC's.
std::mutex& global_lock();
/// -1 if the thread has no context.
int current_device();

/// Adds work to the default stream, or to the graph that a stream is capturing.
CUresult enqueue(CUstream stream, std::function<void()> work);
/// As on a GPU, all later calls then fail too.
void fail(CUresult status, const std::string& reason);

// Device memory.
void* allocate(int device, size_t bytes);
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
