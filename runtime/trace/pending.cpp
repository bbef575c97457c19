#include "runtime/trace/pending.h"

#include <algorithm>
#include <ranges>

#include "runtime/device/cuda/driver.h"
#include "runtime/settings.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/commit.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/journal.h"
#include "support/thread_local.h"

namespace weft {
namespace {

// Past the soft bound a chain is cut at the next repeat of the last cut's ops; past the hard bound,
// anywhere.
constexpr int32_t kSoftDepth = 256;
constexpr int32_t kHardDepth = 1024;
// A shallow graph may be huge too. The passes take about 15 microseconds and 3 kB for each node.
constexpr int32_t kMaxPendingNodes = 1 << 15;
// The walks then add a constant to the cost of each op.
constexpr int32_t kCallsPerWeighing = kMaxPendingNodes / 8;
// Small beside a machine's memory, and large enough that fusing saves far more than a cut costs.
constexpr int64_t kMaxPinnedBytes = int64_t{256} << 20;
// About a second on one core. An evaluation cannot be interrupted, so this bounds the wait for
// Ctrl-C.
constexpr double kMaxPendingWork = 2e9;
// By their published peaks, a large GPU is about this many cores.
constexpr double kCoresPerGpu = 1000;
// Fewer ops than this between backward passes are left to fuse with the next ones.
constexpr int64_t kMinOpsPerStep = 8;

struct ThreadState {
  int64_t ops_since_evaluation = 0;
  bool backward_is_pending = false;
  uint64_t recent_ops = 0;  // A rolling hash, in which an op counts for the next 16.
  uint64_t ops_at_last_cut = 0;
  int32_t calls_since_weighing = 0;
  Moment last_held_moment = 0;
};

constinit thread_local ThreadState state;

void cut_if_journal_is_full() {
  if (!is_capturing() && is_journal_full()) evaluate({}, "the bound on pending writes");
}

// `result` may be a storage's own, and the evaluation may point that elsewhere.
void cut_at(const NodeRef& result, const char* why) {
  const std::vector roots{result};
  evaluate(roots, why);
  roots[0]->cause = why;
}

// The moment after the last gradient, optimiser's step or write to a leaf. What was written since,
// such as a running mean, belongs to the step under way, which may yet fail.
Moment end_of_last_step(const std::vector<NodeRef>& leaves) {
  for (const JournalEntry& entry : journal_entries() | std::views::reverse) {
    if (entry.moment <= state.last_held_moment) break;
    if (entry.before && std::ranges::count(leaves, entry.after) != 0) return entry.moment + 1;
  }
  return state.last_held_moment + 1;
}

bool is_too_deep(const NodeRef& node, ThreadState& thread) {
  const int32_t estimate = node->depth.load(std::memory_order_relaxed);
  if (estimate < kSoftDepth) return false;
  const bool repeats = thread.ops_at_last_cut == 0 || thread.ops_at_last_cut == thread.recent_ops;
  const int32_t bound = repeats && !Clock::is_held() ? kSoftDepth : kHardDepth;
  if (estimate < bound || measure_pending(node).depth < bound) return false;
  thread.ops_at_last_cut = thread.recent_ops;
  return true;
}

// The estimate counts a buffer at each read, and whether or not a tensor still shows it.
bool pins_too_much(const NodeRef& node) {
  if (node->pinned_bytes.load(std::memory_order_relaxed) < kMaxPinnedBytes || Clock::is_held())
    return false;
  node->pinned_bytes.store(0, std::memory_order_relaxed);
  return find_pinned_memory({&node, 1}).beyond_a_few() >= kMaxPinnedBytes / 2;
}

// A result that is larger than its inputs may be one that fusion would never store. One that has
// little to do with the work would gain nothing, and commit writes that the work may yet undo.
bool is_too_much_work(const NodeRef& node) {
  const double limit = kMaxPendingWork * (node->device.is_cpu() ? 1 : kCoresPerGpu);
  if (recorded_work < limit || Clock::is_held() ||
      node->bytes() > std::max(kMaxPinnedBytes, node->pinned_bytes.load()))
    return false;
  recorded_work = limit * 7 / 8;
  return measure_pending(node).work >= limit / 4;
}

bool may_be_too_large(const TraceNode& value, ThreadState& thread) {
  int32_t& calls = thread.calls_since_weighing;
  calls = std::min(calls + 1, kCallsPerWeighing);
  return calls == kCallsPerWeighing &&
         value.weight.load(std::memory_order_relaxed) >= kMaxPendingNodes;
}

// Null if no cut is due at the result.
const char* reason_to_cut(const NodeRef& result) {
  if (is_too_deep(result, state)) return "the bound on a pending chain's length";
  if (pins_too_much(result)) return "the bound on memory that pending ops hold";
  return is_too_much_work(result) ? "the bound on pending work" : nullptr;
}

// Gives whether it evaluated the result.
[[gnu::noinline]] bool cut_if_due(const NodeRef& result) {
  if (is_capturing()) return false;
  if (current_mode() != Mode::kLazy) {
    evaluate({result}, "the mode");
  } else if (const char* why = reason_to_cut(result)) {
    cut_at(result, why);
  } else {
    cut_if_too_large(result);
  }
  return result->is_evaluated();
}

[[gnu::noinline]] void watch_unread(StorageImpl& storage) {
  if (Clock::is_held() || is_capturing() || storage.value()->is_example) return;
  finish_unread_results_past(kMaxPinnedBytes / 2);
  storage.watch_unread();
}

void evaluate_with_unread(const std::vector<NodeRef>& roots, const char* why,
                          Moment limit = kEndOfTime) {
  state.ops_since_evaluation = 0;
  recorded_work = 0;
  if (!has_unread_results()) {
    evaluate_and_commit(roots, why, limit);
    return;
  }
  {
    std::vector<NodeRef> all = roots;
    add_unread_parts(all);
    evaluate_and_commit(all, why, limit);
  }
  finish_stale_results();
}

}  // namespace

void evaluate(const std::vector<NodeRef>& roots, const char* why) {
  if (is_capturing()) refuse_to_read(why);
  state.backward_is_pending = false;
  evaluate_with_unread(roots, why);
}

void cuda::synchronize(int64_t index) {
  evaluate({}, "synchronize()");
  wait_for_device(index);
}

std::vector<PendingGraph> graphs_of(std::span<const NodeRef> roots) {
  Flush writes;
  return graphs_of_nodes(roots, writes);
}

bool has_pending_ops() {
  return state.ops_since_evaluation > 0 || state.backward_is_pending || Clock::is_held();
}

void run_as_one_op(absl::FunctionRef<void()> record) {
  const bool is_outermost = !Clock::is_held();
  try {
    const Clock::Hold hold;
    state.last_held_moment = Clock::now();
    record();
  } catch (...) {
    if (is_outermost && can_return_to(Clock::now())) undo_since(Clock::now());
    throw;
  }
  cut_if_journal_is_full();
}

// The estimate counts a node at each read, and so doubles at each diamond. Counting truly takes a
// walk.
void cut_if_too_large(const NodeRef& value) {
  if (!may_be_too_large(*value, state) || is_capturing()) return;
  state.calls_since_weighing = 0;
  if (measure_pending(value).nodes >= kMaxPendingNodes) cut_at(value, "the bound on pending ops");
}

// The usual way through calls nothing. Thread-local variables that are read together take one
// look-up.
void finish_op(StorageImpl& storage) {
  ThreadState& thread = looked_up(state);
  double& work = looked_up(recorded_work);
  const Moment now = Clock::now();
  const bool is_lazy = is_known_lazy;
  if (journal_may_be_full) [[unlikely]]
    cut_if_journal_is_full();
  const NodeRef& value = all_examples(storage.value());
  TraceNode& result = *value;
  if (result.is_evaluated()) return;
  const Op op = result.operation.op;
  ++thread.ops_since_evaluation;
  thread.recent_ops = (thread.recent_ops << 4) + static_cast<uint64_t>(op);
  const bool is_new = storage.born() == now;
  if (is_new || (result.moment == now && kind_of(op) != OpKind::kWrite))
    work += static_cast<double>(result.numel());
  result.ends_op.store(true, std::memory_order_relaxed);
  if (!is_lazy || result.depth.load(std::memory_order_relaxed) >= kSoftDepth ||
      result.pinned_bytes.load(std::memory_order_relaxed) >= kMaxPinnedBytes ||
      work >= kMaxPendingWork || may_be_too_large(result, thread)) [[unlikely]] {
    if (cut_if_due(value)) return;
  }
  if (is_new && may_pin_much(result)) [[unlikely]]
    watch_unread(storage);
}

void cut_together_if_due(const std::vector<NodeRef>& values) {
  for (const NodeRef& value : values) {
    if (value->is_evaluated() || is_capturing()) continue;
    const char* why = current_mode() == Mode::kLazy ? reason_to_cut(value) : "the mode";
    if (why != nullptr) evaluate(values, why);
  }
}

void begin_backward_pass(const std::vector<NodeRef>& leaves, const std::vector<NodeRef>& outputs) {
  if (is_capturing()) {
    Clock::tick();
    return;
  }
  run_checks_of(outputs, "the checks before a backward pass");
  if (state.backward_is_pending && state.ops_since_evaluation >= kMinOpsPerStep) {
    evaluate_with_unread(leaves, "the next backward pass", end_of_last_step(leaves));
  }
  Clock::tick();
  state.backward_is_pending = true;
}

}  // namespace weft
