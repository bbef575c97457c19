// A thread's undo log: the writes that it has recorded, but whose values have not been computed.
//
// Eager code stops at the op that fails. Lazy code goes on recording, and learns of the failure at
// a later read:
//
//     rows = table[index]      // fails, though nothing knows it yet
//     count += 1               // entry 1: count had the value c
//     cache[3] = rows          // entry 2: cache had the value k
//     print(cache)             // the check runs and fails; cache is k again, and count is c
//
// An entry lives until an evaluation *commits* it. Its references do not keep a plan from writing
// over the old value, because a plan starts only after all that can fail has been done.
#pragma once
#include <absl/functional/function_ref.h>

#include <functional>
#include <span>
#include <vector>

#include "runtime/trace/evaluate.h"
#include "runtime/trace/storage.h"

namespace weft {

/// A reference to a storage that does not count as a tensor's.
class JournalRef {
 public:
  JournalRef() = default;
  explicit JournalRef(StorageImpl& storage) : storage_(&storage) { ++storage.journal_refs_; }
  JournalRef(JournalRef&&) = default;
  JournalRef& operator=(JournalRef&& other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~JournalRef() {
    if (storage_) --storage_->journal_refs_;
  }

  StorageImpl* get() const { return storage_.get(); }
  /// Whether only journals can still reach the storage.
  bool is_abandoned() const { return storage_ && storage_->use_count() == storage_->journal_refs_; }

 private:
  Ref<StorageImpl> storage_;
};

struct JournalEntry {
  /// The storage whose value the change goes with, if any. The entry ends when that is abandoned.
  JournalRef storage;
  /// The value that the storage had, if the change replaced it...
  NodeRef before;
  /// ...and the one whose evaluation commits the entry. Without one, any evaluation does.
  NodeRef after;
  /// When the changed thing was made. What a failure cuts off was never made in eager code, and
  /// keeps its writes, so that it does not pass for a result.
  Moment born = 0;
  /// Whether the next evaluation computes `after`, even if nothing reads it.
  bool is_due = false;
  /// Takes back a change other than to `storage`'s value.
  std::function<void()> undo;
  /// The memory that would be free but for the entry.
  int64_t kept_bytes = 0;
  Moment moment = Clock::now();

  // Only a `Flush` uses these.
  bool is_current = false;  ///< Whether the storage has `after`, or had it at the limit.
  enum class Fate : uint8_t { kStays, kReleased, kCommitted } fate = Fate::kStays;
};

void add_to_journal(JournalEntry entry);
/// Has the thread's next evaluation compute the storage's value, if it then still has that.
void make_due(StorageImpl& storage);
/// Likewise for every write in the journal.
void make_all_due();

bool is_journal_empty();
/// Whether it holds so many entries, or so much memory, that they should be committed now.
bool is_journal_full();
/// False only if it is not. Every op asks.
inline constinit thread_local bool journal_may_be_full = false;
/// For reading only. It is valid until the journal next changes.
std::span<const JournalEntry> journal_entries();

/// Undoes the changes made from `moment` on, newest first. Gives how many writes to tensors
/// those were.
int undo_since(Moment moment);
/// Whether `undo_since` could still give the state at that moment, with nothing later committed.
bool can_return_to(Moment moment);
/// Says that the program has been told of a failure. No earlier moment can be returned to.
void close_the_past();

/// One evaluation's dealings with the journal, for the entries before some moment. It has the
/// entries while it lives, since letting go of a value may call the host, which may use weft.
class Flush final : public Releases {
 public:
  explicit Flush(Moment limit = kEndOfTime);
  ~Flush() override;
  Flush(const Flush&) = delete;
  Flush& operator=(const Flush&) = delete;

  void add_due_values(std::vector<NodeRef>& roots) const;
  /// Those that wait on a check of data, due or not.
  void add_values_that_may_fail(std::vector<NodeRef>& roots) const;
  void discount(Walk& walk) override;
  void confirm() override;
  /// Call once the evaluation has succeeded on every device.
  void commit();

 private:
  void advance(JournalEntry::Fate fate, absl::FunctionRef<bool(const JournalEntry&)> is_done);

  Moment limit_;
  std::vector<JournalEntry> entries_;
};

}  // namespace weft
