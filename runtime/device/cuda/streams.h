// Streams and events. All of weft's work on a device is in one order, which is what lets it reuse
// freed memory at once.
#pragma once
#include "runtime/device/cuda/driver.h"

namespace weft::cuda {

/// An event: a place in a stream.
class Marker {
 public:
  explicit Marker(int index);
  ~Marker();
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;

  void record(Handle stream);
  bool has_happened() const;
  /// What the stream is given from now on comes after it.
  void hold_back(Handle stream) const;

 private:
  int index_;
  Handle event_ = nullptr;
};

/// What `later` is given from now on comes after all that `earlier` has been given.
void order_streams(int index, Handle earlier, Handle later);

/// The stream that weft's latest work on the device went to.
Handle work_stream(int index);

}  // namespace weft::cuda
