// Small results that a program keeps without reading them, as in `log.append(loss.detach())`.
//
// Each is a few bytes in eager code. Left pending, it keeps its operands alive: the logits, the
// batch, or the old value of a table that could else be updated in place. No one of them is large
// enough to notice, so each thread keeps a list of them all, and computes those that turn out to
// hold memory.
#pragma once
#include <vector>

#include "runtime/trace/trace.h"

namespace weft {

/// Whether the value is small beside something that it is computed from. Below 8 KB, an operand is
/// no larger than the nodes that refer to it.
inline bool may_pin_much(const TraceNode& value) {
  constexpr int kMinBits = 14;
  constexpr int kBitsSmaller = 2;
  return value.widest_bits >= kMinBits &&
         value.bytes() >> (value.widest_bits - kBitsSmaller - 1) == 0;
}

struct UnreadEntry;

/// Keeps a value on the calling thread's list, without holding it. Its owner holds the value, and
/// any thread may end the mark.
class UnreadMark {
 public:
  UnreadMark() = default;
  explicit UnreadMark(TraceNode& value);
  UnreadMark& operator=(UnreadMark&& other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~UnreadMark() {
    if (entry_ != nullptr) end();
  }

 private:
  void end() noexcept;
  UnreadEntry* entry_ = nullptr;
};

bool has_unread_results();

/// Call before an evaluation. It adds the results that only pick a small part of a value which has
/// since been written to, so that the write can be in place.
void add_unread_parts(std::vector<NodeRef>& roots);

/// Call after one. It computes the results that have now outlived two, and hold memory.
void finish_stale_results();

/// Call as results are added. It computes all that hold memory, once that adds up to `bound`.
void finish_unread_results_past(int64_t bound);

}  // namespace weft
