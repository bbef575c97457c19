#include "runtime/device/cuda/replay.h"

namespace weft::cuda {
namespace {

// Capturing costs several runs' launches, so arguments must first be seen to repeat.
constexpr int kRunsBeforeCapture = 3;

using Owned = std::unique_ptr<void, int (*)(Handle)>;

// The default stream cannot be captured, so a stream is made for the purpose. Nothing runs on it.
Owned capture(absl::FunctionRef<void(Handle)> enqueue) {
  const Driver& api = driver();
  Handle made = nullptr;
  check(api.create_stream(&made, kIndependentStream), "make a stream");
  const Owned stream(made, api.destroy_stream);
  check(api.begin_capture(stream.get(), kCaptureOwnThread), "capture a graph");
  std::exception_ptr failure;
  try {
    enqueue(stream.get());
  } catch (...) {
    failure = std::current_exception();
  }
  Handle captured = nullptr;
  const int status = api.end_capture(stream.get(), &captured);
  Owned graph(captured, api.destroy_graph);
  if (failure) std::rethrow_exception(failure);
  check(status, "capture a graph");
  return graph;
}

}  // namespace

void Replays::run(int index, const std::string& arguments,
                  absl::FunctionRef<void(Handle)> enqueue) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[arguments];
  if (!entry.instance && entry.runs++ < kRunsBeforeCapture) {
    enqueue(kDefaultStream);
    return;
  }
  if (!entry.instance) {
    Handle instance = nullptr;
    check(driver().instantiate(&instance, capture(enqueue).get(), 0), "prepare a graph");
    entry.instance.reset(instance, [index](Handle own) {
      release_when_idle(index, driver().destroy_instance, own);
    });
  }
  check(driver().launch_instance(entry.instance.get(), kDefaultStream), "launch a graph");
}

}  // namespace weft::cuda
