#include "runtime/trace/journal.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "runtime/trace/walk.h"

namespace weft {
namespace {

using Fate = JournalEntry::Fate;

// A write brings a few nodes, so these stay well within the bound on pending ops.
constexpr size_t kMaxEntries = 2048;
// An optimiser's step is not cut short of this: 8 entries for each of 4096 parameters.
constexpr size_t kMaxEntriesAtOneMoment = 32768;
// As much as pending ops may hold.
constexpr int64_t kMaxKeptBytes = int64_t{256} << 20;
// Each evaluation looks at the writes that earlier ones did not need. This many add about a tenth
// to the cheapest evaluation.
constexpr size_t kMaxLingering = 32;
// A process that cannot get 256 MB is short of memory whatever it asks for next.
constexpr int kBitsThatSurelyFit = 28;

struct ThreadState {
  Moment last_committed = 0;
  int64_t kept_bytes = 0;
  bool has_entries = false;
  bool is_ending = false;
};

constinit thread_local ThreadState state;

// The host's static and thread-local objects may write to tensors after the list has died. Such a
// write goes unlisted, and runs when it is read.
std::vector<JournalEntry>& entries() {
  struct List {
    ~List() {
      state.is_ending = true;
      state.has_entries = journal_may_be_full = false;
    }
    std::vector<JournalEntry> entries;
  };
  static thread_local List list;
  return list.entries;
}

bool is_abandoned(const JournalEntry& entry) { return entry.storage.is_abandoned(); }

// Entries die only while they are out of the journal's reach.
std::vector<JournalEntry> take_entries() {
  if (!state.has_entries) return {};
  state.has_entries = journal_may_be_full = false;
  state.kept_bytes = 0;
  std::vector<JournalEntry> taken = std::exchange(entries(), {});
  std::erase_if(taken, is_abandoned);
  return taken;
}

// Any that were added meanwhile are later.
void put_back(std::vector<JournalEntry>& taken) {
  if (state.is_ending) return;
  std::vector<JournalEntry>& list = entries();
  for (const JournalEntry& entry : taken) state.kept_bytes += entry.kept_bytes;
  std::ranges::move(list, std::back_inserter(taken));
  list.swap(taken);
  state.has_entries = !list.empty();
}

}  // namespace

void add_to_journal(JournalEntry entry) {
  ThreadState& thread = state;
  if (thread.is_ending) return;
  std::vector<JournalEntry>& list = entries();
  // A temporary that was written in place is usually dropped before the next write.
  while (!list.empty() && is_abandoned(list.back())) {
    const JournalEntry dropped = std::move(list.back());
    list.pop_back();
    thread.kept_bytes -= dropped.kept_bytes;
  }
  thread.kept_bytes += entry.kept_bytes;
  list.push_back(std::move(entry));
  thread.has_entries = true;
  journal_may_be_full = list.size() >= kMaxEntries || thread.kept_bytes >= kMaxKeptBytes;
}

void make_due(StorageImpl& storage) {
  if (state.has_entries && entries().back().after == storage.value() &&
      entries().back().storage.get() == &storage) {
    entries().back().is_due = true;
  } else if (!storage.value()->is_evaluated() && !storage.value()->is_example) {
    add_to_journal({.storage = JournalRef(storage), .after = storage.value(), .is_due = true});
  }
}

void make_all_due() {
  if (!state.has_entries) return;
  for (JournalEntry& entry : entries()) entry.is_due = true;
}

bool is_journal_empty() { return !state.has_entries; }

// Dropping the abandoned entries must leave room, or it would soon be tried again.
bool is_journal_full() {
  if (!journal_may_be_full) return false;
  if (Clock::is_held()) return entries().size() >= kMaxEntriesAtOneMoment;
  std::vector<JournalEntry> taken = take_entries();
  put_back(taken);
  return journal_entries().size() >= kMaxEntries / 2 || state.kept_bytes >= kMaxKeptBytes;
}

std::span<const JournalEntry> journal_entries() {
  return state.has_entries ? entries() : std::span<const JournalEntry>();
}

// Another thread, or the host, may have written a storage since. Theirs is the later word.
int undo_since(Moment moment) {
  std::vector<JournalEntry> taken = take_entries();
  const auto first = std::ranges::lower_bound(taken, moment, {}, &JournalEntry::moment);
  int restored = 0;
  for (JournalEntry& entry : std::ranges::subrange(first, taken.end()) | std::views::reverse) {
    StorageImpl* storage = entry.storage.get();
    if (Clock::own(entry.born) >= moment) continue;
    if (entry.before && storage->value() == entry.after && !storage->is_shared()) {
      storage->point_at(entry.before);
      ++restored;
    }
    if (entry.undo) entry.undo();
  }
  taken.erase(first, taken.end());
  put_back(taken);
  return restored;
}

bool can_return_to(Moment moment) { return Clock::own(moment) > state.last_committed; }

void close_the_past() { state.last_committed = Clock::now(); }

Flush::Flush(Moment limit) : limit_(limit), entries_(take_entries()) {
  for (JournalEntry& entry : entries_)
    entry.is_current = entry.after && entry.storage.get()->value() == entry.after;
  if (entries_.empty() || entries_.back().moment < limit) return;
  std::map<const StorageImpl*, const TraceNode*> at_limit;
  for (JournalEntry& entry : entries_ | std::views::reverse) {
    if (entry.moment >= limit) {
      if (entry.before) at_limit[entry.storage.get()] = entry.before.get();
    } else if (const auto found = at_limit.find(entry.storage.get()); found != at_limit.end()) {
      entry.is_current = found->second == entry.after.get();
    }
  }
}

Flush::~Flush() {
  for (JournalEntry& entry : entries_) {
    if (entry.fate == Fate::kCommitted) {
      state.last_committed = std::max(state.last_committed, entry.moment);
    } else {
      entry.fate = Fate::kStays;
    }
  }
  std::erase_if(entries_, [](const JournalEntry& entry) { return entry.fate != Fate::kStays; });
  put_back(entries_);
}

// Another thread may have found that a value fails. It is a root, so that this one learns of it.
// A write that may not fit in memory must be tried while the others can still be undone.
void Flush::add_due_values(std::vector<NodeRef>& roots) const {
  for (const JournalEntry& entry : entries_) {
    if (entry.moment >= limit_ || !entry.is_current) continue;
    if (entry.after->is_evaluated() ? entry.after->has_failed()
                                    : entry.is_due || entry.after->widest_bits > kBitsThatSurelyFit)
      roots.push_back(entry.after);
  }
}

void Flush::add_values_that_may_fail(std::vector<NodeRef>& roots) const {
  for (const JournalEntry& entry : entries_) {
    if (entry.moment < limit_ && entry.is_current && entry.after->may_fail())
      roots.push_back(entry.after);
  }
}

// A write that was wholly overwritten is never computed, and shares the fate of the next.
void Flush::advance(Fate fate, absl::FunctionRef<bool(const JournalEntry&)> is_done) {
  for (auto entry = entries_.end(); entry != entries_.begin();) {
    --entry;
    if (entry->moment >= limit_ || entry->fate != Fate::kStays) continue;
    bool advances = is_done(*entry);
    if (!advances && entry->after && !entry->is_current) {
      const auto next = std::find_if(entry + 1, entries_.end(), [&](const JournalEntry& later) {
        return later.storage.get() == entry->storage.get() && later.before;
      });
      advances = next == entries_.end() || next->fate != Fate::kStays;
    }
    if (advances) entry->fate = fate;
  }
}

void Flush::discount(Walk& walk) {
  advance(Fate::kReleased, [&](const JournalEntry& entry) {
    return entry.after && (entry.after->is_evaluated() ? walk.find(entry.before) != nullptr
                                                       : walk.find(entry.after) != nullptr);
  });
  for (const JournalEntry& entry : entries_) {
    if (entry.fate != Fate::kReleased) continue;
    for (Walk::Visit* visit : {walk.find(entry.before), walk.find(entry.after)}) {
      if (visit != nullptr) ++visit->uses;
    }
  }
}

void Flush::confirm() {
  for (JournalEntry& entry : entries_) {
    if (entry.fate == Fate::kReleased) entry.fate = Fate::kCommitted;
  }
}

void Flush::commit() {
  advance(Fate::kCommitted, [](const JournalEntry& entry) {
    return !entry.after || (entry.after->is_evaluated() && !entry.after->has_failed());
  });
  const auto lingers = [&](const JournalEntry& entry) {
    return entry.fate == Fate::kStays && entry.moment < limit_;
  };
  if (std::cmp_less_equal(std::ranges::count_if(entries_, lingers), kMaxLingering)) return;
  for (JournalEntry& entry : entries_) entry.is_due |= lingers(entry);
}

}  // namespace weft
