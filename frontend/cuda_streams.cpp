#include <array>
#include <optional>

#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/streams.h"
#include "runtime/trace/pending.h"
#include "support/lock.h"
#include "weft/cuda.h"

namespace weft::cuda {
namespace {

constexpr size_t kStreamsInPool = 32;

void run_pending_writes() { evaluate({}, "a stream or an event"); }

}  // namespace

bool CUDAStream::query() const {
  run_pending_writes();
  return Turn::have_all_ended(index_) && is_idle(index_, stream_);
}

void CUDAStream::synchronize() const {
  run_pending_writes();
  follow_work(index_, stream_);
  as_in_an_evaluation([&] { wait_for_stream(index_, stream_); });
}

CUDAStream getDefaultCUDAStream(int64_t device_index) {
  return {kDefaultStream, chosen_or_current(device_index)};
}

CUDAStream getStreamFromPool(bool /*is_high_priority*/, int64_t device_index) {
  struct Pool {
    std::array<Handle, kStreamsInPool> streams;
    size_t taken;
  };
  static std::mutex mutex;
  static std::array<Pool, kMaxDevices> pools{};
  const int index = chosen_or_current(device_index);
  const Lock lock(mutex);
  Handle& stream = pools.at(index).streams.at(pools.at(index).taken++ % kStreamsInPool);
  if (stream == nullptr) stream = new_stream(index);
  return {stream, index};
}

CUDAStream getStreamFromExternal(void* stream, int64_t device_index) {
  return {stream, chosen_or_current(device_index)};
}

CUDAStream getCurrentCUDAStream(int64_t device_index) {
  const int index = chosen_or_current(device_index);
  return {thread_stream(index), index};
}

void setCurrentCUDAStream(CUDAStream stream) {
  set_thread_stream(chosen_or_current(stream.device_index()), stream.stream());
}

CUDAStreamGuard::CUDAStreamGuard(CUDAStream stream)
    : stream_(getCurrentCUDAStream(stream.device_index())), device_(current_device()) {
  set_device(stream.device_index());
  setCurrentCUDAStream(stream);
}

CUDAStreamGuard::~CUDAStreamGuard() {
  try {
    setCurrentCUDAStream(stream_);
    set_device(device_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device's next call fails too
  }
}

struct CUDAEvent::State {
  bool is_timed;
  std::optional<Marker> marker;  // Made by the first `record`, which chooses its device.
};

CUDAEvent::CUDAEvent(unsigned flags)
    : state_(std::make_shared<State>((flags & kDisableTiming) == 0)) {}

void CUDAEvent::record(CUDAStream stream) {
  const int index = stream.device_index();
  Marker& marker =
      state_->marker ? *state_->marker : state_->marker.emplace(index, state_->is_timed);
  WEFT_CHECK(marker.index() == index, "record: the event is of cuda:{}, but the stream of cuda:{}",
             marker.index(), index);
  run_pending_writes();
  note_host_orders_streams();
  const Turn turn(index, stream.stream());
  marker.record(turn.stream());
}

void CUDAEvent::block(CUDAStream stream) const {
  const Context context(stream.device_index());
  if (state_->marker) state_->marker->hold_back(stream.stream());
}

bool CUDAEvent::query() const { return !state_->marker || state_->marker->has_happened(); }

void CUDAEvent::synchronize() const {
  if (const std::optional<Marker>& marker = state_->marker)
    as_in_an_evaluation([&own = *marker] { own.wait(); });
}

float CUDAEvent::elapsed_time(const CUDAEvent& end) const {
  const std::optional<Marker>& first = state_->marker;
  const std::optional<Marker>& last = end.state_->marker;
  WEFT_CHECK(state_->is_timed && end.state_->is_timed,
             "elapsed_time: both events must have timing enabled");
  WEFT_CHECK(first && last && first->has_happened() && last->has_happened(),
             "elapsed_time: both events must have happened. Record them, and synchronize.");
  return first->milliseconds_until(*last);
}

}  // namespace weft::cuda
