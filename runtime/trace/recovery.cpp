#include "runtime/trace/recovery.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/device/out_of_memory.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"

namespace weft {
namespace {

void add_written_values(std::vector<NodeRef>& roots) {
  for (const JournalEntry& entry : journal_entries()) {
    if (entry.after && !entry.storage.is_abandoned()) roots.push_back(entry.after);
  }
}

Moment first_write_that_needs(absl::FunctionRef<bool(const TraceNode&)> is_culprit) {
  std::vector<NodeRef> written;
  add_written_values(written);
  const Lock lock(evaluation_lock);
  Walk walk(written);
  std::vector<bool> needs;
  needs.reserve(walk.visits.size());
  for (const Walk::Visit& visit : walk.visits) needs.push_back(is_culprit(*visit.node));
  walk.spread_to_readers(needs);
  for (const JournalEntry& entry : journal_entries()) {
    const Walk::Visit* visit = walk.find(entry.after);
    if (visit != nullptr ? needs[visit - walk.visits.data()]
                         : entry.after && is_culprit(*entry.after))
      return entry.moment;
  }
  return kEndOfTime;
}

// If the program has since seen a later write take effect, the state at that moment is gone. The
// write that first takes up the bad value is then the op that fails.
int undo_from(Moment moment, absl::FunctionRef<bool(const TraceNode&)> is_culprit) {
  if (is_journal_empty()) return 0;
  return undo_since(can_return_to(moment) ? moment : first_write_that_needs(is_culprit));
}

// A result that eager code would allocate, and the place in the order of ops where it would be
// freed.
struct Allocation {
  NodeRef node;
  size_t made, freed;
};

std::vector<Allocation> eager_allocations(std::span<const NodeRef> roots) {
  std::vector<Allocation> allocations;
  const Lock lock(evaluation_lock);
  Walk walk(roots);
  const size_t count = walk.visits.size();
  std::vector<bool> is_in_place(count);
  for (const JournalEntry& entry : journal_entries()) {
    if (const Walk::Visit* written = walk.find(entry.after); written != nullptr && entry.before)
      is_in_place[written - walk.visits.data()] = true;
  }
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t k) { return Clock::own(walk.visits[k].node->moment); });
  std::vector<size_t> last_use(count);
  for (size_t place = count; place-- > 0;) {
    const size_t k = order[place];
    const Walk::Visit& visit = walk.visits[k];
    const bool is_held = visit.node->use_count() > visit.uses;
    const size_t freed = is_held ? count : std::max(last_use[k], place);
    const bool is_alias = visit.op == Op::kView || is_in_place[k];
    for (const int operand : walk.operands_of(visit)) {
      const bool is_shown = is_alias && operand == walk.operands_of(visit)[0];
      last_use[operand] = std::max(last_use[operand], is_shown ? freed : place);
    }
    if (!visit.is_input() && !is_alias && visit.node->ends_op)
      allocations.push_back({NodeRef(visit.node), place, freed});
  }
  std::ranges::reverse(allocations);
  return allocations;
}

NodeRef first_not_to_fit(std::span<const Allocation> allocations) {
  std::multimap<size_t, BufferRef> held;
  for (const auto& [node, made, freed] : allocations) {
    held.erase(held.begin(), held.lower_bound(made));
    try {
      held.emplace(freed, BufferRef::make(node->bytes(), node->device));
    } catch (const OutOfMemory&) {
      return node;
    }
  }
  return {};
}

}  // namespace

int undo_from_failure(const NodeRef& failed) {
  return undo_from(failed->failure->moment, &TraceNode::has_failed);
}

int undo_from_exhaustion(std::vector<NodeRef> roots) {
  if (is_journal_empty()) return 0;
  add_written_values(roots);
  const NodeRef culprit = first_not_to_fit(eager_allocations(roots));
  if (!culprit) return 0;
  return undo_from(culprit->moment, [&](const TraceNode& node) { return &node == culprit.get(); });
}

// Each try may compile a large plan, so the steps double.
int undo_until(absl::FunctionRef<bool()> rest_runs) {
  int undone = 0;
  for (size_t step = 1; !is_journal_empty() && !rest_runs(); step *= 2) {
    std::vector<Moment> moments;
    for (const JournalEntry& entry : journal_entries()) moments.push_back(entry.moment);
    moments.erase(std::ranges::unique(moments).begin(), moments.end());
    if (!moments.empty())
      undone += undo_since(moments[moments.size() - std::min(step, moments.size())]);
  }
  return undone;
}

}  // namespace weft
