#include "runtime/trace/storage.h"

#include <array>

#include "runtime/device/backend.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/known_values.h"
#include "runtime/trace/loans.h"
#include "runtime/trace/pending.h"
#include "support/check.h"

namespace weft {
namespace {

// Setting this many elements directly takes about as long as recording one update.
constexpr int64_t kMaxDirectFill = 64;
// A run of such writes should leave memory behind it, not an ever longer chain of updates. The few
// that set a grid's corners stay pending.
constexpr int kMaxRecordedFills = 8;
// A kernel would copy no more than this on one thread either.
constexpr int64_t kMaxDirectCopyBytes = int64_t{256} << 10;

// Copying less takes no longer than an evaluation's overhead.
constexpr int64_t kMinLoanBytes = int64_t{64} << 10;

constexpr const char* kTransfer = "a copy to another device";
constexpr const char* kSharedWrite = "a write to memory that is shared with the host";

// `value` may be a storage's own, which another thread can point elsewhere during the evaluation.
const void* evaluated_memory(const NodeRef& value, const char* why) {
  if (is_capturing()) refuse_to_read(why);
  if (value->is_example) refuse_to_read_example(why);
  while (!value->is_evaluated() || value->failure) evaluate({value}, why);
  return value->buffer->data();
}

NodeRef flattened(const NodeRef& value) {
  return record_view(value, Layout::contiguous(value->numel()));
}

NodeRef copy_out(ScalarType dtype, const void* memory, const Layout& layout) {
  BufferRef copy = BufferRef::make(layout.numel() * byte_width(dtype));
  copy_elements(dtype, memory, layout, copy->data(), Layout::contiguous(layout.sizes));
  return evaluated_node(dtype, layout.sizes, std::move(copy));
}

// Of an evaluated value's elements from `offset` on.
NodeRef copy_run(const TraceNode& value, int64_t offset, Dims sizes, Device target,
                 bool waits = true) {
  const ScalarType dtype = value.operation.dtype;
  BufferRef copy = copy_of_bytes(*value.buffer, offset * byte_width(dtype),
                                 product(sizes) * byte_width(dtype), target, waits);
  if (value.device.is_cpu() && target.is_cuda()) {
    const char* first = static_cast<const char*>(value.buffer->data()) + offset * byte_width(dtype);
    copy->bounds = measure_bounds(dtype, first, product(sizes));
  }
  return evaluated_node(dtype, std::move(sizes), std::move(copy));
}

}  // namespace

NodeRef transfer(const NodeRef& value, Device target) {
  return with_all_examples(value, [&](const NodeRef& all) {
    evaluated_memory(all, kTransfer);
    return copy_run(*all, 0, all->operation.sizes, target);
  });
}

NodeRef StorageImpl::point_at(NodeRef value) {
  unread_ = {};
  value->add_holders(1);
  value_->add_holders(-1);
  return std::exchange(value_, std::move(value));
}

// What an op writes into a tensor of its own making is merely a part of that op. A tensor of
// examples ends with its `vmap`, which makes any write to the outside anew.
void StorageImpl::replace_value(NodeRef value) {
  materialised_ |= value_->is_evaluated();
  NodeRef before = point_at(std::move(value));
  if (born_ == Clock::now() || value_->is_example || before->is_example) return;
  const bool would_be_freed = before->use_count() <= (journal_refs_ > 0 ? 2 : 1);
  const int64_t held_bytes = before->is_evaluated() ? before->bytes() : before->pinned_bytes.load();
  add_to_journal({.storage = JournalRef(*this),
                  .before = std::move(before),
                  .after = value_,
                  .born = born_,
                  .is_due = materialised_,
                  .kept_bytes = would_be_freed ? held_bytes : 0});
}

NodeRef StorageImpl::updated(const Layout& layout, NodeRef elements) const {
  if (layout.numel() == numel() && layout.is_dense()) return arrange(std::move(elements), layout);
  if (!layout.may_overlap()) {
    return record(update_operation(dtype(), value_->operation.sizes, layout),
                  {value_, std::move(elements)});
  }
  const NodeRef places = record_view(record({Op::kIota, kInt64, {numel()}}), layout);
  return record({Op::kScatter, dtype(), {numel()}, axis_bit(0)},
                {flattened(value_), flattened(places), flattened(elements)});
}

// The elements that it overwrites are saved only if an earlier op may yet fail.
void StorageImpl::write_in_memory(const Layout& layout, const void* source,
                                  const Layout& source_layout) {
  if (has_pending_ops() && born_ != Clock::now()) {
    const NodeRef saved = copy_out(dtype(), value_->buffer->data(), layout);
    const auto undo = [this, layout, saved] {
      if (!is_shared()) point_at(updated(layout, saved));
    };
    add_to_journal(
        {.storage = JournalRef(*this), .born = born_, .undo = undo, .kept_bytes = saved->bytes()});
  }
  value_->buffer->forget_contents();
  copy_elements(dtype(), source, source_layout, value_->buffer->data(), layout);
}

bool StorageImpl::owns_memory_alone() const {
  return value_->use_count() == 1 && value_->buffer->use_count() == 1;
}

NodeRef StorageImpl::read(const Layout& layout) const {
  if (sharers_ == 0) return record_view(value_, layout);
  if (standing_loan_) return record_view(standing_loan_, layout);
  // Unless the layout is sparse, one run of memory is the quickest to copy.
  const int64_t span = layout.end() - layout.offset;
  const bool is_sparse = span > 2 * layout.numel() && device().is_cpu();
  const Dims sizes = layout.is_contiguous() ? layout.sizes : Dims{span};
  const Layout shown{layout.sizes, layout.strides};
  OpLoans* loans = OpLoans::current();
  if (loans != nullptr && !is_sparse && span * byte_width(dtype()) >= kMinLoanBytes &&
      can_be_lent(*value_, layout.offset))
    return record_view(loans->lend(*value_, layout.offset, sizes), shown);
  NodeRef copy = is_sparse ? copy_out(dtype(), value_->buffer->data(), layout)
                           : copy_run(*value_, layout.offset, sizes, device());
  note_shared_copy(*copy);
  return is_sparse ? copy : record_view(copy, shown);
}

// The loan counts as held, so that nothing is evaluated in the hope of freeing it.
void StorageImpl::renew_standing_loan() {
  NodeRef next = promises_ > 0 && can_be_lent(*value_, 0)
                     ? lend(*value_, 0, value_->operation.sizes)
                     : NodeRef();
  if (next) next->add_holders(1);
  const NodeRef last = std::exchange(standing_loan_, std::move(next));
  if (!last) return;
  last->add_holders(-1);
  settle(last);
}

// The storage stays shared meanwhile, and so keeps the memory that was lent.
void StorageImpl::promise_unchanged() {
  ++sharers_;
  if (promises_++ == 0) renew_standing_loan();
}

void StorageImpl::end_promise() noexcept {
  if (--promises_ == 0) end_all_promises();
  unshare();
}

void StorageImpl::end_all_promises() noexcept {
  promises_ = 0;
  try {
    renew_standing_loan();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what lacks its copy will fail
  }
}

void StorageImpl::before_shared_write(const Layout& layout) {
  if (standing_loan_) renew_standing_loan();
  const char* memory = static_cast<const char*>(value_->buffer->data());
  if (OpLoans* loans = OpLoans::current())
    loans->settle_overlapping(memory + layout.offset * byte_width(dtype()),
                              memory + layout.end() * byte_width(dtype()));
}

NodeRef StorageImpl::read_on(Device target, const Layout& layout, bool waits) const {
  if (value_->is_example) return transfer(read(layout), target);
  evaluated_memory(value_, kTransfer);
  if (!layout.is_dense()) return transfer(read(layout), target);
  const bool must_wait = waits || !pinned_;
  if (layout.is_contiguous())
    return copy_run(*value_, layout.offset, layout.sizes, target, must_wait);
  return record_view(copy_run(*value_, layout.offset, {layout.numel()}, target, must_wait),
                     {layout.sizes, layout.strides});
}

// Only a kernel can scatter the elements, so it does that in a copy of the run that they lie in.
void StorageImpl::write_to_shared_gpu(const Layout& layout, NodeRef elements) {
  const int64_t span = layout.end() - layout.offset;
  if (!layout.is_contiguous()) {
    const auto run = Ref<StorageImpl>::make(copy_run(*value_, layout.offset, {span}, device()));
    run->write({layout.sizes, layout.strides}, std::move(elements));
    elements = run->value();
  }
  evaluated_memory(elements, kSharedWrite);
  before_shared_write(layout);
  const int64_t width = byte_width(dtype());
  copy_bytes(static_cast<char*>(value_->buffer->data()) + layout.offset * width, device(),
             elements->buffer->data(), device(), span * width, false);
}

// Only a value that cannot fail may be computed in place.
void StorageImpl::write_to_shared_host(const Layout& layout, NodeRef elements) {
  char* first = static_cast<char*>(value_->buffer->data()) + layout.offset * byte_width(dtype());
  OpLoans* loans = OpLoans::current();
  const bool offers = loans != nullptr && layout.is_contiguous() && !elements->is_evaluated() &&
                      !elements->may_fail();
  if (offers) loans->offer_for_overwriting(first, first + elements->bytes());
  if (evaluated_memory(elements, kSharedWrite) == first && offers) {
    loans->adopt(std::move(elements));
    return;
  }
  before_shared_write(layout);
  copy_elements(dtype(), elements->buffer->data(), Layout::contiguous(layout.sizes),
                value_->buffer->data(), layout);
}

void StorageImpl::write(const Layout& layout, NodeRef elements) {
  if (layout.numel() == 0) return;
  WEFT_CHECK(!read_only_, "the tensor shares a read-only array's memory. Write to a clone().");
  WEFT_CHECK(elements->device == device(),
             "cannot write a result on {} into a tensor on {}. Move one with to().",
             elements->device.str(), device().str());
  if (elements->is_example) check_has_room_for(elements, value_, born_);
  if (sharers_ > 0 && device().is_cuda()) {
    write_to_shared_gpu(layout, std::move(elements));
    return;
  }
  const bool is_direct = device().is_cpu() && elements->is_evaluated() && !elements->failure &&
                         elements->bytes() <= kMaxDirectCopyBytes && layout.numel() < numel() &&
                         layout.is_contiguous() && value_->is_evaluated() && owns_memory_alone() &&
                         !is_capturing();
  if (sharers_ > 0) {
    write_to_shared_host(layout, std::move(elements));
  } else if (is_direct) {
    write_in_memory(layout, elements->buffer->data(), Layout::contiguous(layout.sizes));
  } else {
    replace_value(updated(layout, std::move(elements)));
  }
}

bool StorageImpl::try_fill(const Layout& layout, Literal element) {
  if (read_only_ || device().is_cuda() || layout.numel() > kMaxDirectFill ||
      layout.numel() == value_->numel() || is_capturing())
    return false;
  constexpr const char* kWhy = "setting a few elements";
  if (!value_->is_evaluated()) {
    const Op op = value_->operation.op;
    if (kind_of(op) == OpKind::kSource && journal_refs_ == 0) {
      evaluate_nodes(std::array{value_}, kWhy);
    } else if (op == Op::kUpdate && ++recorded_fills_ % kMaxRecordedFills == 0) {
      evaluate({value_}, kWhy);
    }
  }
  if (!value_->is_evaluated() || !owns_memory_alone()) return false;
  write_in_memory(layout, &element, {layout.sizes, Dims(layout.sizes.size(), 0)});
  return true;
}

void StorageImpl::grow(int64_t count) {
  if (count <= numel()) return;
  WEFT_CHECK(sharers_ == 0, "cannot grow memory that is shared with the host. Resize a clone().");
  replace_value(
      record({Op::kCat, dtype(), {count}, axis_bit(0)},
             {flattened(value_), record({Op::kConstant, dtype(), {count - numel()}, Literal{}})}));
}

const void* StorageImpl::memory(const char* why) const { return evaluated_memory(value_, why); }

void* StorageImpl::share() {
  memory("sharing memory with the host");
  if (sharers_ == 0 && !owns_memory_alone()) {
    point_at(transfer(value_, device()));
  }
  ++sharers_;
  value_->buffer->forget_contents();
  return value_->buffer->data();
}

NodeRef arrange(NodeRef elements, const Layout& dense) {
  if (dense.is_contiguous()) return elements;
  return record_view(elements, Layout::contiguous(dense.sizes).permuted(dense.memory_order()));
}

}  // namespace weft
