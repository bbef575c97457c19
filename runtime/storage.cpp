#include "runtime/storage.h"

#include "runtime/pending.h"
#include "weft/error.h"

namespace weft {
namespace {

// Setting this many elements directly takes about as long as recording one update.
constexpr int64_t kMaxDirectFill = 64;

const void* evaluated_memory(const NodeRef& value) {
  if (!value->is_evaluated()) evaluate({value});
  if (value->failure) throw Error(*value->failure);
  return value->buffer->data();
}

NodeRef copy_out(ScalarType dtype, const void* memory, const Layout& layout) {
  BufferRef copy = BufferRef::make(layout.numel() * byte_width(dtype));
  copy_elements(dtype, memory, layout, copy->data(), Layout::contiguous(layout.sizes));
  return evaluated_node(dtype, layout.sizes, std::move(copy));
}

}  // namespace

Storage::Storage(NodeRef value, bool shared) : value_(std::move(value)), shared_(shared) {
  ++value_->holders;
}

void Storage::point_at(NodeRef value) {
  ++value->holders;
  --value_->holders;
  value_ = std::move(value);
}

bool Storage::owns_memory_alone() const {
  return value_->use_count() == 1 && value_->buffer->use_count() == 1;
}

NodeRef Storage::read(const Layout& layout) const {
  return shared_ ? copy_out(dtype(), memory(), layout) : record_view(value_, layout);
}

void Storage::write(const Layout& layout, NodeRef elements) {
  if (layout.numel() == 0) return;
  if (shared_) {
    copy_elements(dtype(), evaluated_memory(elements), Layout::contiguous(layout.sizes),
                  value_->buffer->data(), layout);
    return;
  }
  materialised_ |= value_->is_evaluated();
  if (layout.numel() == value_->numel() && layout.is_dense()) {
    point_at(arrange(std::move(elements), layout));
  } else {
    point_at(record({Op::kUpdate, dtype(), value_->operation.sizes, layout.strides, layout.offset},
                    {value_, std::move(elements)}));
  }
  if (materialised_) note_pending_write(value_);
}

bool Storage::try_fill(const Layout& layout, Literal element) {
  if (layout.numel() > kMaxDirectFill || layout.numel() == value_->numel()) return false;
  // A run of such writes should leave memory behind it, not an ever longer chain of updates.
  const Op op = value_->operation.op;
  if (!value_->is_evaluated() && (op == Op::kUpdate || kind_of(op) == OpKind::kSource)) {
    evaluate({value_});
  }
  if (!value_->is_evaluated() || !owns_memory_alone()) return false;
  const Layout repeated{layout.sizes, Dims(layout.sizes.size(), 0)};
  visit_dtype(dtype(), [&]<typename T>(T) {
    const T source = element.as<T>();
    copy_elements(dtype(), &source, repeated, value_->buffer->data(), layout);
  });
  return true;
}

const void* Storage::memory() const { return evaluated_memory(value_); }

void* Storage::share() {
  const void* current = memory();
  if (!shared_ && !owns_memory_alone()) {
    point_at(copy_out(dtype(), current, Layout::contiguous(value_->operation.sizes)));
  }
  shared_ = true;
  return value_->buffer->data();
}

NodeRef arrange(NodeRef elements, const Layout& dense) {
  if (dense.is_contiguous()) return elements;
  return record_view(elements, Layout::contiguous(dense.sizes).permuted(dense.memory_order()));
}

}  // namespace weft
