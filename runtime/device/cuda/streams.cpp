#include "runtime/device/cuda/streams.h"

namespace weft::cuda {

Marker::Marker(int index) : index_(index) {
  const Context context(index);
  check(driver().create_event(&event_, kUntimedEvent), "make an event");
}

// The driver lets go of an event once it has happened.
Marker::~Marker() { driver().destroy_event(event_); }

void Marker::record(Handle stream) {
  const Context context(index_);
  check(driver().record_event(event_, stream), "record an event");
}

bool Marker::has_happened() const {
  const Context context(index_);
  const int status = driver().query_event(event_);
  if (status != kNotReady) check(status, "finish its work");
  return status == 0;
}

void Marker::hold_back(Handle stream) const {
  const Context context(index_);
  check(driver().order_after(stream, event_, 0), "wait for an event");
}

void order_streams(int index, Handle earlier, Handle later) {
  Marker marker(index);
  marker.record(earlier);
  marker.hold_back(later);
}

Handle work_stream(int /*index*/) { return kDefaultStream; }

}  // namespace weft::cuda
