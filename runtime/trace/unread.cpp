#include "runtime/trace/unread.h"

#include <algorithm>
#include <thread>

#include "runtime/device/counters.h"
#include "runtime/trace/evaluate.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"

namespace weft {

// The mark and the list each have a reference. While the list's thread takes one to the value, it
// has the entry point at itself, and the mark waits.
struct UnreadEntry final : RefCounted<UnreadEntry> {
  explicit UnreadEntry(TraceNode* value) : value(value) {}

  bool has_ended() const { return value.load(std::memory_order_relaxed) == nullptr; }

  // Null unless it is still marked, and pending.
  NodeRef pending_value() {
    const DelayFork borrowing;
    void* held = value.load();
    if (held == nullptr || !value.compare_exchange_strong(held, this)) return {};
    auto* node = static_cast<TraceNode*>(held);
    NodeRef result(node->is_evaluated() ? nullptr : node);
    value = result.get();
    return result;
  }

  std::atomic<void*> value;
  Ref<UnreadEntry> of_mark;
};

namespace {

using Entries = std::vector<Ref<UnreadEntry>>;

// `table[i].clone()`, `state[rows] * 2` and the like.
constexpr int kMaxDepthOfPart = 4;
// Memory is looked into each time that it grows by this share of the bound.
constexpr int64_t kLooksPerBound = 2;

struct ThreadState {
  bool has_entries = false;
  bool is_ending = false;
  int64_t bytes_at_last_look = 0;
};
constinit thread_local ThreadState state;

// By how many evaluations they have outlived: none, one, or more.
struct Lists {
  ~Lists() { state = {.is_ending = true}; }
  Entries young, stale, old;
};

Lists& lists() {
  static thread_local Lists own;
  return own;
}

// Ended entries go when the list would otherwise grow.
void append(Entries& entries, Ref<UnreadEntry> entry) {
  if (entries.size() == entries.capacity()) {
    std::erase_if(entries, [](const Ref<UnreadEntry>& each) { return each->has_ended(); });
    entries.reserve(2 * entries.size());
  }
  entries.push_back(std::move(entry));
}

void add_pending_values(const Entries& entries, std::vector<NodeRef>& values) {
  for (const Ref<UnreadEntry>& entry : entries) {
    if (NodeRef value = entry->has_ended() ? NodeRef() : entry->pending_value())
      values.push_back(std::move(value));
  }
}

bool picks_from_replaced_value(const TraceNode& node, int depth) {
  const Op op = node.operation.op;
  const bool picks = op == Op::kView || op == Op::kGather;
  if (depth == 0 || node.operands.empty() ||
      (!picks && op != Op::kContiguous && kind_of(op) != OpKind::kElementwise))
    return false;
  const TraceNode& first = *node.operands[0];
  const bool is_memory = first.is_evaluated() || kind_of(first.operation.op) == OpKind::kWrite;
  if (picks && is_memory) return first.holders == 0 && first.bytes() > 2 * node.bytes();
  return std::ranges::any_of(node.operands, [&](const NodeRef& operand) {
    return picks_from_replaced_value(*operand, depth - 1);
  });
}

// One by one, since a loop's results are then each the same graph. A result that cannot be computed
// fails when it is read.
void finish_those_that_pin(std::vector<NodeRef> values) {
  for (NodeRef& each : values) {
    const NodeRef value = std::move(each);
    if (find_pinned_memory({&value, 1}).total <= 2 * value->bytes()) continue;
    try {
      constexpr const char* kWhy = "an unread result that holds memory";
      evaluate_nodes({&value, 1}, kWhy);
      value->cause = kWhy;
    } catch (const Error&) {
      return;
    }
  }
}

}  // namespace

UnreadMark::UnreadMark(TraceNode& value) {
  if (state.is_ending) return;
  const Ref<UnreadEntry> entry = Ref<UnreadEntry>::make(&value);
  append(lists().young, entry);
  state.has_entries = true;
  entry->of_mark = entry;
  entry_ = entry.get();
}

void UnreadMark::end() noexcept {
  while (true) {
    void* held = entry_->value.load();
    if (held != entry_ && entry_->value.compare_exchange_weak(held, nullptr)) break;
    std::this_thread::yield();
  }
  const Ref<UnreadEntry> last = std::move(entry_->of_mark);
}

bool has_unread_results() { return state.has_entries; }

void add_unread_parts(std::vector<NodeRef>& roots) {
  std::vector<NodeRef> values;
  for (const Entries* entries : {&lists().stale, &lists().young})
    add_pending_values(*entries, values);
  if (values.empty()) return;
  const Lock lock(evaluation_lock);
  for (NodeRef& value : values) {
    if (!value->may_fail() && picks_from_replaced_value(*value, kMaxDepthOfPart))
      roots.push_back(std::move(value));
  }
}

void finish_stale_results() {
  Lists& own = lists();
  std::vector<NodeRef> values;
  add_pending_values(own.stale, values);
  for (Ref<UnreadEntry>& entry : own.stale) {
    if (!entry->has_ended()) append(own.old, std::move(entry));
  }
  own.stale.clear();
  std::swap(own.stale, own.young);
  state.has_entries = !own.stale.empty();
  finish_those_that_pin(std::move(values));
}

// What is pinned has been allocated, so there is nothing to look for unless memory has grown.
void finish_unread_results_past(int64_t bound) {
  const int64_t in_use = counters().bytes_in_use.load(std::memory_order_relaxed);
  int64_t& before = state.bytes_at_last_look;
  before = std::min(before, in_use);
  if (state.is_ending || in_use - before < bound / kLooksPerBound) return;
  before = in_use;
  std::vector<NodeRef> values;
  for (const Entries* entries : {&lists().old, &lists().stale, &lists().young})
    add_pending_values(*entries, values);
  if (find_pinned_memory(values).beyond_a_few() >= bound) finish_those_that_pin(std::move(values));
}

}  // namespace weft
