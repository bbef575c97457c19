// Streams, events and graphs. No stream waits for another unless an event tells it to, so an order
// that weft forgets to ask for shows as a wrong result.
#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

constexpr size_t kMaxQueued = 256;

// Each node is one piece of work, and follows the one before.
struct Graph {
  std::deque<std::vector<Work>> nodes;
};

struct Instance {
  const Graph* original;
  Graph own;
};

struct Stream {
  int device = 0;
  std::deque<Work> queued;
  int64_t finished = 0;
  std::optional<std::vector<Work>> captured;
  bool is_spoilt = false;

  int64_t end() const { return finished + std::ssize(queued); }
};

struct Event {
  int device;
  bool is_timed;
  Stream* stream = nullptr;
  int64_t place = 0;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

// They are never freed, since an event may outlive its stream. The first are the default ones.
std::deque<Stream>& streams = *new std::deque<Stream>{{.device = 0}, {.device = 1}};
int captures_to_spoil = 0;

template <typename T>
T& at(void* handle) {
  return *static_cast<T*>(handle);
}
Stream& stream_of(CUstream handle) {
  return handle == nullptr ? streams.at(current_device()) : at<Stream>(handle);
}

void run_until(Stream& stream, int64_t place) {
  while (stream.finished < place) {
    const Work work = std::move(stream.queued.front());
    stream.queued.pop_front();
    ++stream.finished;
    if (failure() == CUDA_SUCCESS) work();
  }
}

CUresult finish(Stream& stream, int64_t place) {
  set_accessible(true);
  run_until(stream, place);
  set_accessible(false);
  return failure();
}

// The first answer is always no, so that a caller must ask again.
CUresult poll(Stream* stream, int64_t place) {
  if (stream == nullptr || stream->finished >= place) return CUDA_SUCCESS;
  const CUresult status = finish(*stream, place);
  return status == CUDA_SUCCESS ? CUDA_ERROR_NOT_READY : status;
}

CUresult add_node(CUgraphNode* node, CUgraph handle, const CUgraphNode* before, size_t count,
                  std::vector<Work> work) {
  auto& nodes = at<Graph>(handle).nodes;
  const bool follows_last =
      nodes.empty() ? count == 0 : count == 1 && static_cast<void*>(*before) == &nodes.back();
  if (!follows_last || std::ranges::any_of(work, std::logical_not()))
    return CUDA_ERROR_INVALID_VALUE;
  return give(node, reinterpret_cast<CUgraphNode>(&nodes.emplace_back(std::move(work))));
}

// As on a GPU, the node's graph must still live, and the work must keep its shape.
CUresult replace_node(CUgraphExec handle, CUgraphNode node, std::vector<Work> work) {
  auto& [original, own] = at<Instance>(handle);
  for (size_t k = 0; k < own.nodes.size(); ++k) {
    if (static_cast<void*>(node) != &original->nodes.at(k)) continue;
    if (work.size() != own.nodes[k].size() || std::ranges::any_of(work, std::logical_not())) break;
    own.nodes[k] = std::move(work);
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult enqueue(CUstream stream, Work work) {
  Stream& own = stream_of(stream);
  if (own.device != current_device()) return CUDA_ERROR_INVALID_HANDLE;
  if (own.captured) {
    own.captured->push_back(std::move(work));
    return own.is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  }
  own.queued.push_back(std::move(work));
  return own.queued.size() > kMaxQueued ? finish(own, own.end()) : CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// As a synchronise on another thread would.
void stand_in_spoil_captures(int count) { captures_to_spoil = count; }

CUresult cuCtxSynchronize() {
  return in_context([] {
    note("wait");
    for (Stream& stream : streams) {
      if (stream.device == current_device()) finish(stream, stream.end());
    }
    return failure();
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return in_context([&] {
    streams.push_back({.device = current_device()});
    return give(stream, reinterpret_cast<CUstream>(&streams.back()));
  });
}
CUresult cuStreamDestroy(CUstream stream) {
  const std::scoped_lock lock(global_lock());
  auto& own = at<Stream>(stream);
  finish(own, own.end());
  return success_if(std::exchange(own.device, -1) != -1 && !own.captured);
}
CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&] {
    note("wait");
    Stream& own = stream_of(stream);
    return own.captured ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : finish(own, own.end());
  });
}
CUresult cuStreamQuery(CUstream stream) {
  return in_context([&] { return poll(&stream_of(stream), stream_of(stream).end()); });
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return in_context([&] {
    if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
    return enqueue(stream, [own = at<Event>(event)] {
      if (own.stream != nullptr) run_until(*own.stream, own.place);
    });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&] {
    const bool is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    return give(event, reinterpret_cast<CUevent>(new Event{current_device(), is_timed}));
  });
}
CUresult cuEventDestroy(CUevent event) {
  delete &at<Event>(event);
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&] {
    auto& own = at<Event>(event);
    own.stream = &stream_of(stream);
    if (own.device != own.stream->device) return CUDA_ERROR_INVALID_HANDLE;
    own.place = own.stream->end() + 1;
    own.time = std::make_shared<std::chrono::steady_clock::time_point>();
    return enqueue(stream, [time = own.time] { *time = std::chrono::steady_clock::now(); });
  });
}
CUresult cuEventQuery(CUevent event) {
  return in_context([&] { return poll(at<Event>(event).stream, at<Event>(event).place); });
}
CUresult cuEventSynchronize(CUevent event) {
  return in_context([&] {
    note("wait");
    const auto& own = at<Event>(event);
    return own.stream != nullptr ? finish(*own.stream, own.place) : CUDA_SUCCESS;
  });
}
#undef cuEventElapsedTime  // weft calls the first version.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] {
    for (const Event& event : {at<Event>(start), at<Event>(end)}) {
      if (!event.is_timed || event.stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
      if (event.stream->finished < event.place) return CUDA_ERROR_NOT_READY;
    }
    const auto time = *at<Event>(end).time - *at<Event>(start).time;
    return give(milliseconds, std::chrono::duration<float, std::milli>(time).count());
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return in_context([&] {
    if (stream == nullptr || at<Stream>(stream).captured)
      return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    at<Stream>(stream).captured.emplace();
    at<Stream>(stream).is_spoilt = captures_to_spoil > 0;
    captures_to_spoil = std::max(captures_to_spoil - 1, 0);
    return CUDA_SUCCESS;
  });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return in_context([&] {
    const std::optional<std::vector<Work>> work = std::exchange(at<Stream>(stream).captured, {});
    *graph = nullptr;
    if (!work || at<Stream>(stream).is_spoilt) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return give(graph, reinterpret_cast<CUgraph>(new Graph{{*work}}));
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return flags == 0 ? give(graph, reinterpret_cast<CUgraph>(new Graph)) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGraphDestroy(CUgraph graph) {
  delete &at<Graph>(graph);
  return CUDA_SUCCESS;
}
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  return in_context([&] { return add_node(node, graph, before, count, {launch_of(*launch)}); });
}
CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                                  size_t count, CUgraph child) {
  return add_node(node, graph, before, count, at<Graph>(child).nodes.at(0));
}
CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, unsigned long long /*flags*/) {
  return in_context([&] {
    note("graph made");
    const auto& original = at<Graph>(graph);
    return give(instance, reinterpret_cast<CUgraphExec>(new Instance{&original, original}));
  });
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  return in_context([&] { return replace_node(instance, node, {launch_of(*launch)}); });
}
CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraph child) {
  return in_context([&] { return replace_node(instance, node, at<Graph>(child).nodes.at(0)); });
}
CUresult cuGraphExecDestroy(CUgraphExec instance) {
  delete &at<Instance>(instance);
  return CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  return in_context([&] {
    note("graph launch");
    for (const std::vector<Work>& node : at<Instance>(instance).own.nodes) {
      for (const Work& work : node) {
        if (const CUresult status = enqueue(stream, work); status != CUDA_SUCCESS) return status;
      }
    }
    return CUDA_SUCCESS;
  });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
