#include "runtime/device/cuda/streams.h"

#include <array>
#include <optional>
#include <utility>

#include "support/check.h"
#include "weft/device.h"

namespace weft::cuda {
namespace {

// It has no destructor, since static objects may use it at exit.
constinit thread_local std::array<Handle, kMaxDevices> current_streams{};

bool has_ended(int status) {
  if (status != kNotReady) check(status, "finish its work");
  return status == 0;
}

}  // namespace

Marker::Marker(int index, bool is_timed) : index_(index) {
  const Context context(index);
  check(driver().create_event(&event_, is_timed ? 0 : kUntimedEvent), "make an event");
}

// The driver lets go of an event once it has happened.
Marker::~Marker() { driver().destroy_event(event_); }

void Marker::record(Handle stream) {
  const Context context(index_);
  check(driver().record_event(event_, stream), "record an event");
}

bool Marker::has_happened() const {
  const Context context(index_);
  return has_ended(driver().query_event(event_));
}

void Marker::wait() const {
  const Context context(index_);
  check(driver().wait_for_event(event_), "finish its work");
}

void Marker::hold_back(Handle stream) const {
  check(driver().order_after(stream, event_, 0), "wait for an event");
}

float Marker::milliseconds_until(const Marker& end) const {
  const Context context(index_);
  float time = 0;
  check(driver().time_between(&time, event_, end.event_), "time two events");
  return time;
}

Handle thread_stream(int index) { return current_streams.at(index); }
void set_thread_stream(int index, Handle stream) { current_streams.at(index) = stream; }

Handle new_stream(int index) {
  const Context context(index);
  Handle stream = nullptr;
  check(driver().create_stream(&stream, kIndependentStream), "make a stream");
  return stream;
}

bool is_idle(int index, Handle stream) {
  const Context context(index);
  return has_ended(driver().query_stream(stream));
}

void wait_for_stream(int index, Handle stream) {
  const Context context(index);
  check(driver().wait_for_stream(stream), "finish its work");
}

// The host may destroy a stream of its own after any turn, so the end of each is marked. The
// default stream is marked only when another takes over.
struct Turn::Order {
  std::recursive_mutex mutex;
  Handle last = kDefaultStream;
  std::optional<Marker> end;
};

Turn::Order& Turn::order_of(int index) {
  static auto& all = *new std::array<Order, kMaxDevices>;
  return all.at(index);
}

Turn::Turn(int index, Handle stream)
    : context_(index), order_(order_of(index)), lock_(order_.mutex), stream_(stream) {
  if (stream == kDefaultStream && order_.last == kDefaultStream) return;
  Marker& end = order_.end ? *order_.end : order_.end.emplace(index);
  if (order_.last == kDefaultStream) end.record(kDefaultStream);
  end.hold_back(stream);
  order_.last = stream;
}

Turn::~Turn() {
  try {
    if (stream_ != kDefaultStream && order_.end) order_.end->record(stream_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device's next call fails too
  }
}

bool Turn::have_all_ended(int index) {
  Order& order = order_of(index);
  const std::scoped_lock lock(order.mutex);
  return order.end && order.last != kDefaultStream ? order.end->has_happened()
                                                   : is_idle(index, kDefaultStream);
}

void finish_work(int index) {
  Handle stream = Turn(index).stream();
  wait_for_stream(index, stream);
}

void release_when_idle(int index, int (*release)(Handle), Handle object) noexcept {
  try {
    finish_work(index);
    const Context context(index);
    check(release(object), "release an object");
  } catch (const std::exception&) {
    return;
  }
}

void release_when_all_idle(int (*release)(Handle), Handle object) noexcept {
  int last = -1;
  for (int index = 0; std::cmp_less(index, device_count()); ++index) {
    if (has_started(index)) release_when_idle(last = index, [](Handle) { return 0; }, nullptr);
  }
  release_when_idle(last, release, object);
}

}  // namespace weft::cuda
