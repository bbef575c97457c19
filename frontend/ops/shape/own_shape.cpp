// In-place ops that change how a tensor sees its storage, and none of its elements.
#include "frontend/autograd/aliasing.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/tensor/tensor_undo.h"
#include "weft/autograd.h"

namespace weft {
namespace {

// The history must follow the shape even with gradients off. A leaf stays a leaf.
Tensor& become(const Tensor& self, absl::FunctionRef<Tensor()> view) {
  TensorImpl& impl = impl_of(self);
  check_write_is_trackable(impl);
  const AutoGradMode tracked(true);
  const Tensor changed = view();
  const bool is_leaf = self.requires_grad() && self.is_leaf();
  journal_form(detail::TensorAccess::pointer(self));
  impl.layout = layout_of(changed);
  impl.history = history_of(impl_of(changed));
  if (is_leaf) {
    make_leaf(self, true);
    impl.grad = {};
  }
  return chain(self);
}

}  // namespace

Tensor& ShapeOps::t_(const Tensor& self) {
  return become(self, [&] { return t(self); });
}
Tensor& ShapeOps::squeeze_(const Tensor& self) {
  return become(self, [&] { return squeeze(self); });
}
Tensor& ShapeOps::squeeze_(const Tensor& self, IntArrayRef dim) {
  return become(self, [&] { return squeeze(self, dim); });
}
Tensor& ShapeOps::unsqueeze_(const Tensor& self, int64_t dim) {
  return become(self, [&] { return unsqueeze(self, dim); });
}
Tensor& ShapeOps::transpose_(const Tensor& self, int64_t dim0, int64_t dim1) {
  return become(self, [&] { return transpose(self, dim0, dim1); });
}

Tensor& ShapeOps::as_strided_(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                              std::optional<int64_t> storage_offset) {
  return become(self, [&] { return as_strided(self, size, stride, storage_offset); });
}

Tensor& ShapeOps::resize_(const Tensor& self, IntArrayRef size,
                          std::optional<MemoryFormat> memory_format) {
  if (self.sizes() == size && !memory_format) return chain(self);
  TensorImpl& impl = impl_of(self);
  WEFT_CHECK(!self.requires_grad() && !has_derivative(self) &&
                 !(impl.base && is_tracked(impl.base->history)),
             "cannot resize a tensor that requires grad");
  check_sizes(size);
  Layout layout = checked_layout(size, copy_layout(Layout::contiguous(size), memory_format).strides,
                                 impl.layout.offset);
  if (layout.numel() > 0) impl.storage->grow(layout.end() * (self.is_complex() ? 2 : 1));
  journal_form(detail::TensorAccess::pointer(self));
  impl.layout = std::move(layout);
  return chain(self);
}

Tensor& ShapeOps::resize_as_(const Tensor& self, const Tensor& the_template) {
  return resize_(self, to_dims(the_template.sizes()));
}

}  // namespace weft
