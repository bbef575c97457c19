#pragma once
#include <memory>
#include <span>

#include "runtime/device/cuda/module.h"
#include "runtime/device/routine.h"
#include "support/lru_cache.h"

namespace weft::cuda {

/// One step of a run, with all that may differ from the next run of the same sizes.
struct Launch {
  /// A kernel's.
  const Function* function = nullptr;
  int64_t blocks = 0;
  int threads = 0;
  Arguments arguments;
  /// Or else a routine's.
  const Routine* routine = nullptr;
  Addresses addresses;
  void* scratch = nullptr;

  bool operator==(const Launch&) const = default;
};

void enqueue(const Launch& step, const RunContext& context);

/// Spares a hot plan the cost of launching its steps one by one. Once it has run a few times with
/// the same sizes, it becomes a CUDA graph with a node for each step. Later runs update just the
/// nodes whose scalars or addresses have changed, and replay it.
class Replays {
 public:
  /// Call within a `Turn`. If no graph can be made, the steps are launched plainly.
  void run(std::span<const Launch> steps, const RunContext& context);

 private:
  static constexpr size_t kMaxRemembered = 8;

  class Graph;
  struct Entry {
    int runs = 0, failures = 0;
    std::vector<std::shared_ptr<Graph>> graphs;
  };
  static const Graph* graph_for(Entry& entry, std::span<const Launch> steps,
                                const RunContext& context);

  LruCache<std::string, Entry> entries_{kMaxRemembered};
};

}  // namespace weft::cuda
