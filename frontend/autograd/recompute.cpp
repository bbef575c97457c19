#include "frontend/autograd/recompute.h"

#include <deque>
#include <map>
#include <unordered_set>

#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/tape.h"
#include "runtime/inspect/wording.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/pending.h"
#include "runtime/trace/twins.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"
#include "weft/checkpoint.h"

namespace weft {
namespace {

// Shorter segments leave more of a budget to those that are kept, but each also keeps its inputs.
constexpr int64_t kSegmentsPerBudget = 8;
// Room for the segment that is being recorded, and for the work of a backward pass on it.
constexpr int64_t kSegmentsInReserve = 2;
// Ops that save nothing still add to a log.
constexpr size_t kMaxLogged = 1 << 14;

std::atomic<uint64_t> segment_count{0};

// The segment that a thread is recording.
struct OpenSegment {
  explicit OpenSegment(bool is_dropped)
      : segment(std::make_shared<Segment>(segment_count++, is_dropped)) {}

  NodeRef save(const NodeRef& value) {
    if (!value) return {};
    return with_all_examples(value, [&](const NodeRef& all) {
      NodeRef twin = log.twin_of(all);
      if (twin == all) return all;
      segment->keep(twin, all);
      twins.push_back(twin);
      const TraceNode* memory = log.twin_of_memory(all);
      if (memory != nullptr && counted.insert(memory).second) {
        segment->saved_bytes += memory->bytes();
        squares += static_cast<double>(memory->bytes()) * static_cast<double>(memory->bytes());
      }
      return twin;
    });
  }

  // The next segment keeps what crosses into it. So a full one waits for a result that is no larger
  // than those which most of its bytes are in.
  bool should_end_at(const TraceNode& result, int64_t room) const {
    const int64_t saved = segment->saved_bytes;
    const bool is_narrow =
        static_cast<double>(result.bytes()) * static_cast<double>(saved) <= squares;
    return (saved > room && (is_narrow || saved > 2 * room)) || log.size() > kMaxLogged;
  }

  std::shared_ptr<Segment> segment;
  TwinLog log;
  std::vector<NodeRef> twins;
  std::unordered_set<const TraceNode*> counted;
  double squares = 0;
};

// The memory that the values have or wait on, as far as it was recorded since `start`.
int64_t bytes_behind(const std::vector<NodeRef>& values, Moment start,
                     std::unordered_set<const Buffer*>& seen) {
  int64_t bytes = 0;
  const auto count = [&](const TraceNode& node) {
    if (node.is_evaluated() && Clock::own(node.moment) >= start &&
        seen.insert(node.buffer.get()).second)
      bytes += node.bytes();
  };
  const Lock lock(evaluation_lock);
  for (const NodeRef& value : values) count(*value);
  for (const Walk::Visit& visit : Walk(values).visits) count(*visit.node);
  return bytes;
}

// A thread's scopes of either kind.
class Planner {
 public:
  void enter_checkpoint() {
    if (checkpoints_++ > 0) return;
    end_segment({});
    open_.emplace(true);
  }
  void leave_checkpoint() {
    if (--checkpoints_ == 0) end_segment({});
  }

  std::optional<int64_t> exchange_budget(std::optional<int64_t> bytes) {
    end_forward_pass();
    return std::exchange(budget_, bytes);
  }

  void end_forward_pass() {
    if (checkpoints_ == 0) end_segment({});
    input_bytes_ = 0;
  }

  void add(History& history) {
    const bool saves =
        !history.saved_results.empty() ||
        std::ranges::any_of(history.edges, [](const auto& e) { return !!e.saved; }) ||
        (history.call && !history.call->saved.empty());
    if (!saves || is_capturing()) return;
    if (!open_) open_.emplace(false);
    for (History::Edge& edge : history.edges) edge.saved = open_->save(edge.saved);
    for (NodeRef& result : history.saved_results) result = open_->save(result);
    if (history.call) {
      for (auto& [variable, output] : history.call->saved)
        variable.value = open_->save(variable.value);
    }
    Segment& segment = *open_->segment;
    history.segment = open_->segment;
    if (segment.first == nullptr) segment.first = history.origin;
    segment.last = history.origin;
  }

  void after_op(const NodeRef& result) {
    if (!budget_ || !open_ || checkpoints_ > 0) return;
    if (open_->segment.use_count() == 1) {
      open_.reset();
    } else if (open_->should_end_at(*result,
                                    std::max(*budget_ / kSegmentsPerBudget, input_bytes_))) {
      end_segment(result);
    }
  }

 private:
  // Only once the segment has been computed is it known what its saved values hold: a cheap one
  // stays pending, and holds its operands.
  void end_segment(const NodeRef& result) {
    if (!open_) return;
    const std::shared_ptr<Segment> segment = open_->segment;
    const std::vector<NodeRef> twins = std::move(open_->twins);
    segment->ops = static_cast<int64_t>(open_->log.size());
    open_.reset();
    if (!budget_) return;
    std::erase_if(ended_, [](const std::weak_ptr<Segment>& other) { return other.expired(); });
    if (ended_.empty()) {
      start_ = twins.empty() ? Clock::now() : twins[0]->moment;
    }
    ended_.emplace_back(segment);
    if (!result) return;
    evaluate({result}, "the memory budget");
    std::unordered_set<const Buffer*> seen;
    segment->input_bytes = bytes_behind(twins, start_, seen);
    input_bytes_ += segment->input_bytes;
    segment->saved_bytes = bytes_behind(segment->originals(), start_, seen);
    drop_to(*budget_ - kSegmentsInReserve * segment->saved_bytes);
  }

  // The backward pass starts at the end, and has made room by the time that it needs the oldest.
  void drop_to(int64_t room) {
    std::vector<std::shared_ptr<Segment>> alive;
    int64_t total = 0;
    for (const std::weak_ptr<Segment>& ended : ended_) {
      if (const std::shared_ptr<Segment> segment = ended.lock()) {
        total += segment->input_bytes + (segment->is_dropped() ? 0 : segment->saved_bytes);
        alive.push_back(segment);
      }
    }
    for (const std::shared_ptr<Segment>& segment : alive) {
      if (total <= room) break;
      if (!segment->is_dropped()) total -= segment->saved_bytes;
      segment->drop();
    }
  }

  int checkpoints_ = 0;
  std::optional<int64_t> budget_;
  std::optional<OpenSegment> open_;
  std::deque<std::weak_ptr<Segment>> ended_;
  Moment start_ = 0;  // Of the forward pass that those are of.
  // What its segments keep even if dropped. Where a budget is too small for that, letting them grow
  // with it keeps the total near the square root of the pass's length.
  int64_t input_bytes_ = 0;
};

// It lives as long as the outermost scope.
constinit thread_local Planner* planner = nullptr;

Planner& enter_scope() {
  if (recomputing_scopes == 0) planner = new Planner;
  ++recomputing_scopes;
  return *planner;
}

void leave_scope() {
  if (--recomputing_scopes == 0) delete std::exchange(planner, nullptr);
}

}  // namespace

NodeRef Segment::recall(const NodeRef& saved) const {
  if (is_dropped_) return saved;
  return with_all_examples(saved, [&](const NodeRef& twin) {
    const Lock lock(mutex_);
    const auto found = originals_.find(twin.get());
    return found == originals_.end() ? twin : found->second;
  });
}

void Segment::keep(const NodeRef& twin, const NodeRef& original) {
  const Lock lock(mutex_);
  if (!is_dropped_) originals_.try_emplace(twin.get(), original);
}

std::vector<NodeRef> Segment::originals() const {
  std::vector<NodeRef> all;
  const Lock lock(mutex_);
  all.reserve(originals_.size());
  for (const auto& [twin, original] : originals_) all.push_back(original);
  return all;
}

// The values die outside the lock, since that may call the host.
void Segment::drop() {
  std::unordered_map<const TraceNode*, NodeRef> dropped;
  const Lock lock(mutex_);
  is_dropped_ = true;
  dropped.swap(originals_);
}

void make_recomputable(History& history) { planner->add(history); }

void keep_to_budget(const NodeRef& result) { planner->after_op(all_examples(result)); }

void end_forward_pass() {
  if (planner != nullptr) planner->end_forward_pass();
}

std::string recomputation_text(std::span<const HistoryRef> roots) {
  std::map<uint64_t, const Segment*> segments;
  const Tape tape(roots);
  for (const HistoryRef& history : tape.histories()) {
    if (history->segment) segments[history->segment->number] = history->segment.get();
  }
  if (segments.empty()) return "";
  std::string text;
  int64_t count = 0;
  int64_t dropped = 0;
  for (const auto& [number, segment] : segments) {
    dropped += segment->is_dropped() ? 1 : 0;
    const std::string from = place_of(segment->first);
    text += fmt::format(
        "  segment {}{}: {} {}\n", count++,
        from.empty() ? "" : fmt::format(", from {} to {}", from, place_of(segment->last)),
        segment->is_dropped()
            ? fmt::format("recomputes up to {}, to save", count_text(segment->ops, "op"))
            : "keeps",
        bytes_text(static_cast<double>(segment->saved_bytes)));
  }
  return fmt::format("The backward pass recomputes {} of {}:\n{}", dropped,
                     count_text(count, "segment"), text);
}

CheckpointGuard::CheckpointGuard() { enter_scope().enter_checkpoint(); }

CheckpointGuard::~CheckpointGuard() {
  planner->leave_checkpoint();
  leave_scope();
}

MemoryBudget::MemoryBudget(int64_t bytes) {
  WEFT_CHECK_AS(ValueError, bytes > 0, "MemoryBudget: {} bytes is no budget", bytes);
  previous_ = enter_scope().exchange_budget(bytes);
}

MemoryBudget::~MemoryBudget() {
  planner->exchange_budget(previous_);
  leave_scope();
}

}  // namespace weft
