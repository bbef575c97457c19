#include "runtime/pending.h"

#include <algorithm>

namespace weft {
namespace {

// Past the soft bound a chain is cut at the next repeat of the last cut's ops; past the hard bound,
// anywhere.
constexpr int32_t kSoftDepth = 256;
constexpr int32_t kHardDepth = 1024;
// A shallow graph may be huge too. The passes take about 15 microseconds and 3 kB for each node.
constexpr int32_t kMaxPendingNodes = 1 << 15;
constexpr int32_t kCallsPerWeighing = kMaxPendingNodes / 8;
constexpr int64_t kMaxPinnedBytes = int64_t{256} << 20;
// One expression may well read a few huge temporaries, and cutting it would free none of them
// sooner.
constexpr int64_t kHugeTemporaries = 3;
constexpr size_t kMaxPendingWrites = 1024;
// Fewer ops than this between backward passes are left to fuse with the next ones.
constexpr int64_t kMinOpsPerStep = 8;

struct ThreadState {
  int64_t ops_since_evaluation = 0;
  bool backward_is_pending = false;
  uint64_t recent_ops = 0;  // A rolling hash, in which an op counts for the next 16.
  uint64_t ops_at_last_cut = 0;
  int32_t calls_since_weighing = 0;
  bool is_ending = false;
};

constinit thread_local ThreadState state;

// The host's static and thread-local objects may write to tensors after the list has died. Such a
// write goes unlisted, and runs when it is read.
std::vector<NodeRef>& pending_writes() {
  struct List {
    ~List() { state.is_ending = true; }
    std::vector<NodeRef> writes;
  };
  static thread_local List list;
  return list.writes;
}

// A reference from the list would make a value that was since overwritten look alive.
// Dropping one may call the host's deleter, which may use weft, so the list is out of reach then.
std::vector<NodeRef> take_pending_writes() {
  if (state.is_ending) return {};
  std::vector<NodeRef> writes = std::exchange(pending_writes(), {});
  std::erase_if(writes,
                [](const NodeRef& value) { return value->holders == 0 || value->is_evaluated(); });
  return writes;
}

bool is_too_deep(const NodeRef& node, ThreadState& thread) {
  const bool repeats = thread.ops_at_last_cut == 0 || thread.ops_at_last_cut == thread.recent_ops;
  const int32_t bound = repeats ? kSoftDepth : kHardDepth;
  if (node->depth.load(std::memory_order_relaxed) < bound || measure_pending(node).depth < bound) {
    return false;
  }
  thread.ops_at_last_cut = thread.recent_ops;
  return true;
}

// The estimate counts a buffer at each read, and whether or not a tensor still shows it.
bool pins_too_much(const NodeRef& node) {
  if (node->pinned_bytes.load(std::memory_order_relaxed) < kMaxPinnedBytes) return false;
  node->pinned_bytes.store(0, std::memory_order_relaxed);
  const PinnedMemory pinned = find_pinned_memory(node);
  return pinned.total - kHugeTemporaries * pinned.largest >= kMaxPinnedBytes / 2;
}

}  // namespace

void evaluate(std::vector<NodeRef> roots, const char* why) {
  for (NodeRef& value : take_pending_writes()) roots.push_back(std::move(value));
  state.ops_since_evaluation = 0;
  state.backward_is_pending = false;
  evaluate_nodes(roots, why);
}

std::vector<PendingGraph> graphs_of(std::span<const NodeRef> roots) {
  for (NodeRef& value : take_pending_writes()) pending_writes().push_back(std::move(value));
  return graphs_of_nodes(roots);
}

void note_pending_write(NodeRef value) {
  if (state.is_ending) return;
  std::vector<NodeRef>& writes = pending_writes();
  if (!writes.empty() && writes.back()->holders == 0) {
    std::swap(writes.back(), value);
    return;
  }
  writes.push_back(std::move(value));
  if (writes.size() >= kMaxPendingWrites) evaluate({}, "the bound on pending writes");
}

// The estimate counts a node at each read, and so doubles at each diamond. Counting truly takes a
// walk.
void cut_if_too_large(const NodeRef& value) {
  int32_t& calls = state.calls_since_weighing;
  calls = std::min(calls + 1, kCallsPerWeighing);
  if (calls < kCallsPerWeighing || value->weight.load(std::memory_order_relaxed) < kMaxPendingNodes)
    return;
  calls = 0;
  if (measure_pending(value).nodes >= kMaxPendingNodes)
    evaluate({value}, "the bound on pending ops");
}

void finish_op(const NodeRef& result) {
  ThreadState& thread = state;
  if (result->is_evaluated()) return;
  ++thread.ops_since_evaluation;
  thread.recent_ops = (thread.recent_ops << 4) + static_cast<uint64_t>(result->operation.op);
  result->ends_op.store(true, std::memory_order_relaxed);
  if (current_mode() != Mode::kLazy) {
    evaluate({result}, "the mode");
  } else if (is_too_deep(result, thread)) {
    evaluate({result}, "the bound on a pending chain's length");
  } else if (pins_too_much(result)) {
    evaluate({result}, "the bound on memory that pending ops hold");
  } else {
    cut_if_too_large(result);
  }
}

void begin_backward_pass(std::vector<NodeRef> leaves) {
  if (state.backward_is_pending && state.ops_since_evaluation >= kMinOpsPerStep) {
    evaluate(std::move(leaves), "the next backward pass");
  }
  state.backward_is_pending = true;
}

}  // namespace weft
