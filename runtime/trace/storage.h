#pragma once
#include "runtime/trace/trace.h"
#include "runtime/trace/unread.h"

namespace weft {

/// What a tensor and its views share. Mutation ends here: a storage points at its current immutable
/// value, and a write points it at a new one. Earlier readers keep the old value; every alias sees
/// the new. Layouts count the value's elements in row-major order, whatever its shape.
///
/// Each write goes into the thread's journal (journal.h), which can take it back.
///
/// A storage that is *shared* with the host keeps one address, and the host may change or free that
/// memory at any time. So a read is done with it when the op returns (loans.h), and a write lands
/// by then.
class StorageImpl final : public RefCounted<StorageImpl> {
 public:
  explicit StorageImpl(NodeRef value) : value_(std::move(value)) { value_->add_holders(1); }
  ~StorageImpl() {
    if (standing_loan_ && !keeps_memory_) [[unlikely]]
      end_all_promises();
    value_->add_holders(-1);
  }

  const NodeRef& value() const { return value_; }
  Moment born() const { return born_; }
  ScalarType dtype() const { return value_->operation.dtype; }
  Device device() const { return value_->device; }
  int64_t numel() const { return value_->numel(); }

  /// The elements that `layout` shows, as a value of its sizes.
  NodeRef read(const Layout& layout) const;
  /// Likewise, but computed now and copied to another device. Unless it `waits`, a copy from pinned
  /// memory may still be under way.
  NodeRef read_on(Device target, const Layout& layout, bool waits) const;
  /// Replaces them. `elements` has the layout's sizes; where the layout overlaps, the last one
  /// wins.
  void write(const Layout& layout, NodeRef elements);
  /// Sets a few elements straight in memory, building no graph. False if that is not possible.
  bool try_fill(const Layout& layout, Literal element);
  /// Appends zeros until it holds at least `count` elements.
  void grow(int64_t count);

  /// Evaluates, and throws the value's failure if it has one. Valid until the next write.
  const void* memory(const char* why) const;
  /// Likewise, and makes the storage shared until `unshare` has been called as often.
  void* share();
  void unshare() { --sharers_; }
  bool is_shared() const { return sharers_ > 0; }
  /// From now until `end_promise` has been called as often, only weft changes the shared memory. So
  /// pending ops may go on reading it in place.
  void promise_unchanged();
  void end_promise() noexcept;
  /// Says that the memory lasts as long as weft refers to it, so a promise may outlive the storage.
  void mark_memory_kept() { keeps_memory_ = true; }
  /// Lists a new result in the thread's unread.h, for as long as the storage has that value.
  void watch_unread() { unread_ = UnreadMark(*value_); }
  bool is_read_only() const { return read_only_; }
  void make_read_only() { read_only_ = true; }
  bool is_pinned() const { return pinned_; }
  void mark_pinned() { pinned_ = true; }
  /// Whether it has been in memory, and a write to it is pending.
  bool is_being_updated() const { return materialised_ && !value_->is_evaluated(); }

 private:
  friend class JournalRef;
  friend int undo_since(Moment moment);

  /// Gives the value that it had.
  NodeRef point_at(NodeRef value);
  void replace_value(NodeRef value);
  NodeRef updated(const Layout& layout, NodeRef elements) const;
  void write_in_memory(const Layout& layout, const void* source, const Layout& source_layout);
  bool owns_memory_alone() const;
  void write_to_shared_gpu(const Layout& layout, NodeRef elements);

  void write_to_shared_host(const Layout& layout, NodeRef elements);
  void before_shared_write(const Layout& layout);
  void renew_standing_loan();
  void end_all_promises() noexcept;

  NodeRef value_;
  UnreadMark unread_;      // It must end before the value does.
  NodeRef standing_loan_;  // Of all the memory, while there is a promise.
  int32_t promises_ = 0;
  const Moment born_ = Clock::now();
  std::atomic<int64_t> sharers_{0};
  std::atomic<int32_t> journal_refs_{0};
  uint8_t recorded_fills_ = 0;
  bool read_only_ = false;
  bool keeps_memory_ = false;
  bool pinned_ = false;
  bool materialised_ = false;  // Whether a write has ever found it evaluated.
};

/// Computes a value, and copies it to a device.
NodeRef transfer(const NodeRef& value, Device target);

/// The storage value that puts `elements`, which have the sizes of `dense`, where `dense` says.
NodeRef arrange(NodeRef elements, const Layout& dense);

}  // namespace weft
