#include "frontend/tensor_impl.h"

#include "frontend/autograd/aliasing.h"
#include "frontend/ops/broadcast.h"
#include "ir/check.h"
#include "runtime/pending.h"
#include "weft/autograd.h"

namespace weft {

const std::shared_ptr<TensorImpl>& detail::TensorAccess::pointer(const Tensor& tensor) {
  WEFT_CHECK(tensor.defined(),
             "the tensor is undefined: it was default-constructed or moved from, or is the grad() "
             "of a tensor that has no gradient yet. Test it with defined().");
  return tensor.impl_;
}

Tensor detail::TensorAccess::make(Ref<Storage> storage, Layout layout) {
  Tensor tensor;
  tensor.impl_ = std::make_shared<TensorImpl>(std::move(storage), std::move(layout));
  return tensor;
}

const HistoryRef& history_of(TensorImpl& tensor) {
  if (tensor.base && tensor.revision != tensor.base->revision) refresh_view_history(tensor);
  return tensor.history;
}

Variable read(const Tensor& tensor) {
  TensorImpl& impl = impl_of(tensor);
  return {impl.storage->read(impl.layout), history_of(impl)};
}

Tensor make_tensor(Variable result, Layout dense) {
  if (result.history && result.sizes() != dense.sizes) {
    result.history = view_history(result.history, Layout::contiguous(dense.sizes));
  }
  auto storage = Ref<Storage>::make(arrange(std::move(result.value), dense));
  Tensor tensor = detail::TensorAccess::make(std::move(storage), std::move(dense));
  TensorImpl& impl = impl_of(tensor);
  if (result.history && GradMode::is_enabled()) impl.history = std::move(result.history);
  finish_op(impl.storage->value());
  return tensor;
}

Tensor make_tensor(Variable result) {
  Layout layout = Layout::contiguous(result.sizes());
  return make_tensor(std::move(result), std::move(layout));
}

Tensor make_view(const Tensor& source, Layout layout, absl::FunctionRef<Layout()> window) {
  TensorImpl& parent = impl_of(source);
  Tensor view = detail::TensorAccess::make(parent.storage, std::move(layout));
  TensorImpl& impl = impl_of(view);
  impl.base = parent.base ? parent.base : detail::TensorAccess::pointer(source);
  impl.revision = impl.base->revision;
  impl.viewed_without_grad = parent.viewed_without_grad || !GradMode::is_enabled();
  if (!impl.viewed_without_grad && history_of(parent)) {
    impl.history = view_history(parent.history, window());
  }
  return view;
}

Layout preserved_layout(const Layout& layout) {
  if (layout.is_dense()) return {layout.sizes, layout.strides};
  return result_layout(layout.sizes, {&layout});
}

}  // namespace weft
