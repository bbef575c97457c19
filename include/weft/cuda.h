// Streams and events, with libtorch's names. docs/cuda.md says how they meet laziness.
//
// A device index of -1 is the current device. A `void*` is a `cudaStream_t`.
#pragma once
#include <memory>

#include "weft/device.h"

#pragma GCC visibility push(default)
namespace weft::cuda {

class CUDAStream {
 public:
  CUDAStream(void* stream, int device_index) : stream_(stream), index_(device_index) {}

  /// It converts to a `cudaStream_t`, with no header of CUDA's.
  struct Handle {
    template <typename T>
    operator T*() const {
      return static_cast<T*>(value);
    }
    void* value;
  };
  Handle stream() const { return {stream_}; }
  int device_index() const { return index_; }
  Device device() const { return {kCUDA, index_}; }
  bool operator==(const CUDAStream&) const = default;

  /// These two, like recording an event, first run the thread's pending in-place writes.
  bool query() const;
  void synchronize() const;

 private:
  void* stream_;
  int index_;
};

CUDAStream getDefaultCUDAStream(int64_t device_index = -1);
/// One of a few, in turn. Priorities change nothing.
CUDAStream getStreamFromPool(bool is_high_priority = false, int64_t device_index = -1);
/// The stream must outlive any tensor whose address is taken while it is current.
CUDAStream getStreamFromExternal(void* stream, int64_t device_index);

/// Each thread has one for each device.
CUDAStream getCurrentCUDAStream(int64_t device_index = -1);
void setCurrentCUDAStream(CUDAStream stream);

/// Makes a stream, and its device, current for a scope.
class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream);
  ~CUDAStreamGuard();
  CUDAStreamGuard(const CUDAStreamGuard&) = delete;
  CUDAStreamGuard& operator=(const CUDAStreamGuard&) = delete;

 private:
  CUDAStream stream_;
  int device_;
};

class CUDAEvent {
 public:
  /// The flags are those of `cudaEventCreateWithFlags`. By default, it cannot be timed.
  static constexpr unsigned kDisableTiming = 2;
  explicit CUDAEvent(unsigned flags = kDisableTiming);

  void record(CUDAStream stream = getCurrentCUDAStream());
  /// What the stream is given from now on comes after the event.
  void block(CUDAStream stream) const;
  bool query() const;
  void synchronize() const;
  /// In milliseconds. Both must have happened.
  float elapsed_time(const CUDAEvent& end) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weft::cuda
#pragma GCC visibility pop
