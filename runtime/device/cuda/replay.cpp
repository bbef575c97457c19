#include "runtime/device/cuda/replay.h"

#include <algorithm>

namespace weft::cuda {
namespace {

// Making a graph costs several runs' launches, so sizes must first be seen to repeat.
constexpr int kRunsBeforeCapture = 3;
// Updating a library's node costs more than the call. A loop's results tend to take turns between a
// few sets of addresses, so each of those gets a graph.
constexpr size_t kMaxGraphs = 4;
constexpr int kMaxFailures = 4;

using Owned = std::unique_ptr<void, int (*)(Handle)>;

Owned owned(absl::FunctionRef<int(Handle*)> make, int (*destroy)(Handle)) {
  Handle made = nullptr;
  check(make(&made), "make a graph");
  return {made, destroy};
}

// The default stream cannot be captured, so a stream is made for the purpose. Nothing runs on it.
Owned capture(const Launch& step, RunContext context) {
  const Driver& api = driver();
  const Owned stream =
      owned([&](Handle* made) { return api.create_stream(made, kIndependentStream); },
            api.destroy_stream);
  check(api.begin_capture(context.stream = stream.get(), kCaptureOwnThread), "capture a graph");
  std::exception_ptr failure;
  try {
    enqueue(step, context);
  } catch (...) {
    failure = std::current_exception();
  }
  Owned graph =
      owned([&](Handle* made) { return api.end_capture(stream.get(), made); }, api.destroy_graph);
  if (failure) std::rethrow_exception(failure);
  return graph;
}

}  // namespace

void enqueue(const Launch& step, const RunContext& context) {
  if (step.routine != nullptr) {
    step.routine->run(step.addresses, context);
  } else {
    launch(*step.function, step.blocks, step.threads, step.arguments, context.stream);
  }
}

// The driver lets a replay that is under way end as it was, whatever then becomes of its graph.
class Replays::Graph {
 public:
  Graph(std::span<const Launch> steps, const RunContext& context)
      : steps_(steps.begin(), steps.end()),
        graph_(owned([](Handle* made) { return driver().create_graph(made, 0); },
                     driver().destroy_graph)),
        instance_(nullptr, driver().destroy_instance) {
    for (const Launch& step : steps) {
      const size_t count = nodes_.empty() ? 0 : 1;
      const Handle* before = count > 0 ? &nodes_.back() : nullptr;
      Handle node = nullptr;
      check(step.routine != nullptr ? driver().add_graph_node(&node, graph_.get(), before, count,
                                                              capture(step, context).get())
                                    : driver().add_kernel_node(&node, graph_.get(), before, count,
                                                               described(step).get()),
            "make a graph");
      nodes_.push_back(node);
    }
    instance_ = owned([&](Handle* made) { return driver().instantiate(made, graph_.get(), 0); },
                      driver().destroy_instance);
  }

  int stale_routines(std::span<const Launch> steps) const {
    int count = 0;
    for (size_t k = 0; k < steps.size(); ++k)
      count += int{steps[k].routine != nullptr && steps[k] != steps_[k]};
    return count;
  }

  void update(std::span<const Launch> steps, const RunContext& context) {
    for (size_t k = 0; k < steps.size(); ++k) {
      const Launch& step = steps[k];
      if (step == steps_[k]) continue;
      check(
          step.routine != nullptr
              ? driver().update_graph_node(instance_.get(), nodes_[k], capture(step, context).get())
              : driver().update_kernel_node(instance_.get(), nodes_[k], described(step).get()),
          "update a graph");
      steps_[k] = step;
    }
  }

  void replay(Handle stream) const {
    check(driver().launch_instance(instance_.get(), stream), "launch a graph");
  }

 private:
  static KernelCall described(const Launch& step) {
    return {*step.function, step.blocks, step.threads, step.arguments};
  }

  std::vector<Launch> steps_;
  Owned graph_, instance_;
  std::vector<Handle> nodes_;
};

// Nothing has run when this fails. Another thread's synchronise spoils a capture, and a library may
// choose other kernels for other addresses. A true fault comes again from the plain launches.
const Replays::Graph* Replays::graph_for(Entry& entry, std::span<const Launch> steps,
                                         const RunContext& context) try {
  if (entry.failures == kMaxFailures) return nullptr;
  if (entry.graphs.empty() && entry.runs++ < kRunsBeforeCapture) return nullptr;
  const auto staleness = [&](const std::shared_ptr<Graph>& graph) {
    return graph->stale_routines(steps);
  };
  const auto best = std::ranges::min_element(entry.graphs, {}, staleness);
  if (best == entry.graphs.end() || (entry.graphs.size() < kMaxGraphs && staleness(*best) > 0))
    return entry.graphs.emplace_back(std::make_shared<Graph>(steps, context)).get();
  (*best)->update(steps, context);
  return best->get();
} catch (const std::exception&) {
  entry = {.failures = entry.failures + 1};
  return nullptr;
}

void Replays::run(std::span<const Launch> steps, const RunContext& context) {
  std::string key(reinterpret_cast<const char*>(context.symbols.data()),
                  context.symbols.size_bytes());
  key += context.allows_tf32 ? 't' : 'f';
  if (const Graph* graph = graph_for(entries_[key], steps, context)) {
    graph->replay(context.stream);
    return;
  }
  for (const Launch& step : steps) enqueue(step, context);
}

}  // namespace weft::cuda
