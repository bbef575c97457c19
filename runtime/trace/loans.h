// Reading memory that the host shares, without copying it first.
//
// An op must see such memory as it is at the call, and a lazy op runs later. But the host cannot
// touch it while the call lasts. So the op gets a *loan*: an evaluated node that points into the
// host's memory. When the op returns, the loan is *settled*. If the result is much smaller than
// what was lent, as for `data[batch]` or `weight @ vector`, it is computed at once. Whatever still
// refers to the node after that gets a copy in its place.
#pragma once
#include "runtime/trace/trace.h"

namespace weft {

/// A GPU's kernels expect the alignment that its allocator gives.
bool can_be_lent(const TraceNode& value, int64_t offset);
/// A node over so many of `value`'s elements from `offset` on. The caller must see that it is
/// settled.
NodeRef lend(const TraceNode& value, int64_t offset, Dims sizes);
/// Says, for the log and for `explain`, that the node is a copy of shared memory.
void note_shared_copy(TraceNode& copy);
/// Gives the node memory of its own, unless this is the last reference to it.
void settle(const NodeRef& loan);

/// The loans of one public op.
class OpLoans {
 public:
  OpLoans() : innermost_(looked_up(open)), outer_(std::exchange(innermost_, this)) {}
  ~OpLoans() {
    innermost_ = outer_;
    if (!loans_.empty()) [[unlikely]]
      abandon();
  }
  OpLoans(const OpLoans&) = delete;
  OpLoans& operator=(const OpLoans&) = delete;

  /// Those of the op under way on this thread, or null. A host's deleter may start one within
  /// another.
  static OpLoans* current() { return open; }

  bool empty() const { return loans_.empty(); }
  NodeRef lend(const TraceNode& value, int64_t offset, Dims sizes);
  /// Call before writing to the host's memory from `begin` to `end`.
  void settle_overlapping(const void* begin, const void* end);
  /// Call before computing what will replace all the host's memory from `begin` to `end`. If the op
  /// has read just that, the result may then be computed in place. Any that is must be handed to
  /// `adopt`.
  void offer_for_overwriting(const void* begin, const void* end);
  void adopt(NodeRef result) { loans_.push_back(std::move(result)); }
  /// Call once the op has made its results.
  void settle_all(const std::vector<NodeRef>& results);

 private:
  void abandon() noexcept;

  static constinit inline thread_local OpLoans* open = nullptr;
  OpLoans*& innermost_;
  OpLoans* outer_;
  std::vector<NodeRef> loans_;
};

}  // namespace weft
