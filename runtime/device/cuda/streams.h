// Streams and events.
//
// Each thread has a current stream, but all of weft's work on a device is in one order: work that
// goes to another stream than the last first waits for that. So freed memory can be reused at once,
// and it does not matter which stream is current when a lazy value is computed.
#pragma once
#include <mutex>

#include "runtime/device/cuda/driver.h"

namespace weft::cuda {

/// An event: a place in a stream.
class Marker {
 public:
  explicit Marker(int index, bool is_timed = false);
  ~Marker();
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;

  int index() const { return index_; }
  void record(Handle stream);
  bool has_happened() const;
  void wait() const;
  /// What the stream is given from now on comes after it.
  void hold_back(Handle stream) const;
  float milliseconds_until(const Marker& end) const;

 private:
  int index_;
  Handle event_ = nullptr;
};

Handle thread_stream(int index);
void set_thread_stream(int index, Handle stream);

/// It does not wait for the default stream, and is never destroyed.
Handle new_stream(int index);
bool is_idle(int index, Handle stream);
void wait_for_stream(int index, Handle stream);

/// While one lives, the thread is in the device's context and may put work on the stream. That
/// follows all of weft's earlier work there, and all the later follows it.
class Turn {
 public:
  explicit Turn(int index) : Turn(index, thread_stream(index)) {}
  Turn(int index, Handle stream);
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  Handle stream() const { return stream_; }
  /// Whether weft's work on the device has all ended. It adds none, as taking a turn may.
  static bool have_all_ended(int index);

 private:
  struct Order;
  static Order& order_of(int index);

  Context context_;
  Order& order_;
  std::unique_lock<std::recursive_mutex> lock_;
  Handle stream_;
};

/// What the stream is given from now on follows all of weft's work, and the reverse.
inline void follow_work(int index, Handle stream) { const Turn turn(index, stream); }

/// Waits for all of weft's work on the device.
void finish_work(int index);

/// Runs `release` in the device's context, once that is done. It is for destructors: a device that
/// has failed, or a driver that has shut down, has nothing left to release.
void release_when_idle(int index, int (*release)(Handle), Handle object) noexcept;
/// Likewise, for an object that any device in use may be working on.
void release_when_all_idle(int (*release)(Handle), Handle object) noexcept;

}  // namespace weft::cuda
