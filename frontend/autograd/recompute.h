// Trading time for memory in a backward pass.
//
// A *segment* is a stretch of the forward pass. Its histories save twins (runtime/trace/twins.h) of
// the values that they need, so that those can be computed again from what came before the segment.
// The segment also keeps the originals, until it is *dropped*. `checkpoint` makes one that is
// dropped from the start. Under a memory budget, the forward pass is cut into segments as it goes,
// and the oldest are dropped to make room. The backward pass is evaluated a segment at a time.
#pragma once
#include <mutex>
#include <unordered_map>

#include "frontend/autograd/history.h"

namespace weft {

class Segment {
 public:
  Segment(uint64_t number, bool is_dropped) : number(number), is_dropped_(is_dropped) {}

  /// The original of a twin while there is one, and else the twin.
  NodeRef recall(const NodeRef& saved) const;
  void keep(const NodeRef& twin, const NodeRef& original);
  std::vector<NodeRef> originals() const;
  void drop();
  bool is_dropped() const { return is_dropped_; }

  /// Later ones have higher numbers.
  const uint64_t number;
  // Its thread sets these while it is open.
  int64_t saved_bytes = 0;  ///< An upper bound, until a budget has measured it.
  int64_t input_bytes = 0;  ///< What it keeps even if dropped; likewise measured.
  int64_t ops = 0;
  const Origin *first = nullptr, *last = nullptr;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<const TraceNode*, NodeRef> originals_;
  std::atomic<bool> is_dropped_;
};

inline constinit thread_local int recomputing_scopes = 0;
inline bool may_recompute() { return recomputing_scopes > 0; }

/// Puts twins in the place of what a new history has saved.
void make_recomputable(History& history);
/// Call with each public op's result. It may end a segment, and evaluate it.
void keep_to_budget(const NodeRef& result);
/// Call on entering a backward pass.
void end_forward_pass();

/// For `explain`: what the backward pass from these would compute again. Empty if nothing may be.
std::string recomputation_text(std::span<const HistoryRef> roots);

}  // namespace weft
