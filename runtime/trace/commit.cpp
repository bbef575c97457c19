#include "runtime/trace/commit.h"

#include <algorithm>

#include "runtime/device/out_of_memory.h"
#include "runtime/plan/code_cache.h"
#include "runtime/settings.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/recovery.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"

namespace weft {
namespace {

Moment failure_moment(const NodeRef& failed) { return Clock::own(failed->failure->moment); }

NodeRef first_to_fail(std::span<const NodeRef> values) {
  NodeRef first;
  for (const NodeRef& value : values) {
    if (value->has_failed() && (!first || failure_moment(value) < failure_moment(first)))
      first = value;
  }
  return first;
}

// Checks that can run in one plan, or else a value that is known to have failed.
struct Round {
  std::vector<NodeRef> checks;
  bool is_last = true;
  NodeRef failed;
};

// The earliest checks up to `last`. A check that depends on a write which follows another check
// waits for the next round, in which that write can happen in place.
Round next_round(std::span<const NodeRef> roots, Moment last) {
  Round round{.failed = first_to_fail(roots)};
  if (round.failed) return round;
  std::vector<NodeRef> failed;
  const Lock lock(evaluation_lock);
  Walk walk(roots);
  std::vector<std::pair<Moment, int>> checks;
  for (int k = 0; k < std::ssize(walk.visits); ++k) {
    TraceNode* node = walk.visits[k].node;
    if (node->has_failed()) failed.emplace_back(node);
    if (walk.visits[k].op == Op::kChecked && Clock::own(node->moment) <= last)
      checks.emplace_back(Clock::own(node->moment), k);
  }
  round.failed = first_to_fail(failed);
  if (round.failed || checks.empty()) return round;
  std::ranges::sort(checks);
  std::vector<bool> waits(walk.visits.size());
  for (const JournalEntry& entry : journal_entries()) {
    const Walk::Visit* written = walk.find(entry.after);
    if (written != nullptr && entry.moment >= checks[0].first)
      waits[written - walk.visits.data()] = true;
  }
  walk.spread_to_readers(waits);
  for (const auto& [moment, k] : checks) {
    round.is_last = round.checks.empty() || !waits[k];
    if (!round.is_last) break;
    round.checks.emplace_back(walk.visits[k].node);
  }
  return round;
}

// Gives a value that failed, if any did.
NodeRef flush(std::vector<NodeRef> roots, Moment limit, const char* why) {
  Flush writes(limit);
  writes.add_due_values(roots);
  evaluate_nodes(roots, why, &writes);
  writes.commit();
  return first_to_fail(roots);
}

NodeRef run_checks(std::span<const NodeRef> roots, Moment last, const char* why) {
  while (true) {
    Round round = next_round(roots, last);
    if (round.checks.empty()) return round.failed;
    const Moment first = Clock::own(round.checks[0]->moment);
    NodeRef failed = flush(std::move(round.checks), first, why);
    if (failed || round.is_last) return failed;
  }
}

// A check with no write after it endangers none, and so runs with the rest.
NodeRef run_checks_then_flush(const std::vector<NodeRef>& roots, Moment limit, const char* why) {
  const std::span<const JournalEntry> entries = journal_entries();
  const auto may_fail = [](const JournalEntry& entry) {
    return entry.after && entry.after->may_fail();
  };
  if (std::ranges::any_of(roots, &TraceNode::may_fail) || std::ranges::any_of(entries, may_fail)) {
    const Moment last = entries.empty() ? 0 : entries.back().moment;
    std::vector<NodeRef> all = roots;
    Flush(limit).add_values_that_may_fail(all);
    if (NodeRef failed = run_checks(all, last, why)) return failed;
  }
  return flush(roots, limit, why);
}

std::string note_on(int undone) {
  if (undone == 0) return "";
  return fmt::format("\n{} in-place {} recorded from the failing op on, and undone.", undone,
                     undone == 1 ? "write was" : "writes were");
}

[[noreturn]] void raise(const NodeRef& failed) {
  const DataError& error = *failed->failure;
  const std::string message = error.message + note_on(undo_from_failure(failed));
  close_the_past();
  raise_error(error.kind, message);
}

// Evaluates every write in the journal, and says whether that worked.
bool try_writes_alone() {
  make_all_due();
  try {
    const NodeRef failed = run_checks_then_flush({}, kEndOfTime, "what is left after a failure");
    return !failed;
  } catch (const std::exception&) {
    return false;
  }
}

// The plan never started, so the old values are all there. With hardly any memory left, a write
// that is not to blame stays pending, since it can run once there is some again.
int recover(const std::vector<NodeRef>& roots, const std::exception& error) {
  if (dynamic_cast<const BadSetting*>(&error) != nullptr) return 0;
  const bool is_short = dynamic_cast<const NoRoomToCompile*>(&error) != nullptr ||
                        dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  int undone = 0;
  if (is_short || dynamic_cast<const OutOfMemory*>(&error) != nullptr)
    undone += undo_from_exhaustion(roots);
  if (!is_short) undone += undo_until(try_writes_alone);
  close_the_past();
  return undone;
}

void guarded(const std::vector<NodeRef>& roots, absl::FunctionRef<NodeRef()> evaluate) {
  NodeRef failed;
  try {
    failed = evaluate();
  } catch (Error& error) {
    error = Error(error.what() + note_on(recover(roots, error)));
    throw;
  } catch (const std::exception& error) {
    recover(roots, error);
    throw;
  }
  if (failed) raise(failed);
}

}  // namespace

void evaluate_and_commit(const std::vector<NodeRef>& roots, const char* why, Moment limit) {
  if (!is_journal_empty()) {
    guarded(roots, [&] { return run_checks_then_flush(roots, limit, why); });
    return;
  }
  evaluate_nodes(roots, why);
  if (const NodeRef failed = first_to_fail(roots)) raise(failed);
}

void run_checks_of(const std::vector<NodeRef>& values, const char* why) {
  if (std::ranges::none_of(values, &TraceNode::may_fail)) return;
  guarded(values, [&] { return run_checks(values, kEndOfTime, why); });
}

}  // namespace weft
