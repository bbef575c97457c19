// Turning pending nodes into evaluated ones. Nodes are claimed, and donation is decided, under one
// lock; compiling and running happen outside it.
#pragma once
#include <absl/functional/function_ref.h>

#include <span>
#include <string>

#include "runtime/trace/trace.h"
#include "weft/runtime.h"

namespace weft {

struct Walk;

/// References to nodes that their owner drops once an evaluation has succeeded. They then neither
/// get a value stored, nor keep its memory from being reused.
class Releases {
 public:
  virtual ~Releases() = default;
  /// Counts each such reference among its node's `uses`. It is called under the evaluation lock.
  virtual void discount(Walk& walk) = 0;
  /// That walk has been evaluated. Another device's may follow.
  virtual void confirm() = 0;
};

/// Evaluates the roots together. An error that depends on data does not throw here: it becomes the
/// `failure` of each value that depends on it. `why` is static, and completes "evaluating for".
void evaluate_nodes(std::span<const NodeRef> roots, const char* why, Releases* releases = nullptr);

/// Has every evaluation run inside `wrapper`. A language binding lets go of its own lock there.
using EvaluationWrapper = void (*)(absl::FunctionRef<void()> run);
void set_evaluation_wrapper(EvaluationWrapper wrapper);
/// For other waits on a thread that may be evaluating.
void as_in_an_evaluation(absl::FunctionRef<void()> run);

struct PendingGraph {
  Graph graph;
  Device device;
};
/// What `evaluate_nodes` would run, on each device.
std::vector<PendingGraph> graphs_of_nodes(std::span<const NodeRef> roots, Releases& releases);

/// A node's `depth` and `weight` go stale when something that it waits on is evaluated for
/// another's sake. This makes the root's exact.
struct PendingSize {
  int32_t depth = 0, nodes = 0;
  double work = 0;  ///< As `recorded_work` counts it.
};
PendingSize measure_pending(const NodeRef& root);

/// The buffers that pending nodes keep alive although no tensor shows them.
struct PinnedMemory {
  int64_t total = 0;
  int64_t largest = 0;

  /// One expression may well read three huge temporaries, and cutting it would free none of them
  /// sooner.
  int64_t beyond_a_few() const { return total - 3 * largest; }
};
PinnedMemory find_pinned_memory(std::span<const NodeRef> roots);

}  // namespace weft
