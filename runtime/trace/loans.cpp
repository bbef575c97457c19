#include "runtime/trace/loans.h"

#include <algorithm>
#include "runtime/inspect/log.h"
#include "runtime/settings.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/pending.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"

namespace weft {
namespace {

// A result as large as its operand costs as much as the copy, and the copy lets later ops fuse with
// it.
constexpr int64_t kMinShrinkage = 2;

const Failure& uncopied = *new Failure(std::make_shared<const DataError>(
    DataError{"out of memory: the value depends on shared memory that could not be copied in time",
              ErrorKind::kError}));

bool overlaps(const TraceNode& loan, const void* begin, const void* end) {
  const void* first = loan.buffer->data();
  const void* last = static_cast<const char*>(first) + loan.bytes();
  return std::less()(first, end) && std::less()(begin, last);
}

// Evaluations read a node's buffer under the lock. The old one may be the last hold on the host's.
void replace_memory(TraceNode& loan, BufferRef buffer, const Failure& failure = {}) {
  const Lock lock(evaluation_lock);
  if (buffer) std::swap(loan.buffer, buffer);
  loan.failure = failure;
}

}  // namespace

bool can_be_lent(const TraceNode& value, int64_t offset) {
  constexpr uintptr_t kGpuAlignment = 256;
  const uintptr_t first = reinterpret_cast<uintptr_t>(value.buffer->data()) +
                          offset * byte_width(value.operation.dtype);
  return value.device.is_cpu() || first % kGpuAlignment == 0;
}

NodeRef lend(const TraceNode& value, int64_t offset, Dims sizes) {
  const ScalarType dtype = value.operation.dtype;
  void* first = static_cast<char*>(value.buffer->data()) + offset * byte_width(dtype);
  return evaluated_node(dtype, std::move(sizes),
                        BufferRef::make(first, [whole = value.buffer](void*) {}, value.device));
}

void note_shared_copy(TraceNode& copy) {
  copy.cause = "a copy of shared memory, which the host may change";
  if (logs(Topic::kEval)) log_shared_copy(copy.bytes(), current_origin());
}

void settle(const NodeRef& loan) {
  if (loan->use_count() == 1 || loan->buffer->is_own()) return;
  try {
    note_shared_copy(*loan);
    replace_memory(*loan, copy_of_bytes(*loan->buffer, 0, loan->bytes(), loan->device));
  } catch (...) {
    replace_memory(*loan, {}, uncopied);
    throw;
  }
}

NodeRef OpLoans::lend(const TraceNode& value, int64_t offset, Dims sizes) {
  return loans_.emplace_back(weft::lend(value, offset, std::move(sizes)));
}

void OpLoans::settle_overlapping(const void* begin, const void* end) {
  for (const NodeRef& loan : loans_) {
    if (overlaps(*loan, begin, end)) settle(loan);
  }
}

void OpLoans::offer_for_overwriting(const void* begin, const void* end) {
  const auto is_there = [&](const NodeRef& loan) { return overlaps(*loan, begin, end); };
  if (std::ranges::count_if(loans_, is_there) != 1) return;
  const TraceNode& loan = **std::ranges::find_if(loans_, is_there);
  if (loan.buffer->data() == begin && static_cast<const char*>(begin) + loan.bytes() == end)
    loan.buffer->offer();
}

void OpLoans::settle_all(const std::vector<NodeRef>& results) {
  int64_t lent = 0;
  for (const NodeRef& loan : loans_) lent += loan->use_count() > 1 ? loan->bytes() : 0;
  const bool is_read = lent > 0;
  for (const NodeRef& result : results) lent -= kMinShrinkage * result->bytes();
  if (is_read && lent >= 0 && !is_capturing()) {
    constexpr const char* kWhy = "a read of memory that is shared with the host";
    evaluate(results, kWhy);
    for (const NodeRef& result : results) result->cause = kWhy;
  }
  for (; !loans_.empty(); loans_.pop_back()) settle(loans_.back());
}

// The op has thrown, so there is seldom anything left to copy for.
void OpLoans::abandon() noexcept {
  for (const NodeRef& loan : loans_) {
    try {
      settle(loan);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its readers will fail
    }
  }
}

}  // namespace weft
