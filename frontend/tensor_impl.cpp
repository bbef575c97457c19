#include "frontend/tensor_impl.h"

#include "frontend/autograd/aliasing.h"
#include "ir/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

void attach(TensorImpl& tensor, HistoryRef history) {
  const Dims sizes = tensor.stored_layout().sizes;
  if (history->has_tensor || history->operation.sizes != sizes) {
    history = view_history(history, Layout::contiguous(sizes));
  }
  history->has_tensor = true;
  tensor.history = std::move(history);
}

}  // namespace

void detail::TensorAccess::refuse_undefined() {
  WEFT_FAIL(
      "the tensor is undefined: it was default-constructed or moved from, or is the grad() "
      "of a tensor that has no gradient yet. Test it with defined().");
}

const HistoryRef& history_of(TensorImpl& tensor) {
  if (tensor.base && tensor.revision != tensor.base->revision) refresh_view_history(tensor);
  return tensor.history;
}

const HistoryRef& required_history(const char* op, const char* role, const Tensor& tensor) {
  const HistoryRef& history = history_of(impl_of(tensor));
  WEFT_CHECK(history,
             "{}: {} does not require grad. Call requires_grad_() on the tensors to differentiate "
             "by before computing with them, with gradients on.",
             op, role);
  return history;
}

Variable read(const Tensor& tensor) {
  TensorImpl& impl = impl_of(tensor);
  if (isComplexType(impl.dtype))
    return {impl.storage->read(impl.stored_layout()), history_of(impl), true};
  WEFT_CHECK(!isQIntType(impl.dtype), "not defined for {}. Use dequantize() or int_repr().",
             impl.dtype);
  return {impl.storage->read(impl.layout), history_of(impl)};
}

Tensor make_tensor(Variable result, Layout dense) {
  const ScalarType dtype = result.dtype();
  auto storage = Ref<StorageImpl>::make(
      result.is_complex ? arrange(std::move(result.value), layout_of_parts(dense))
                        : arrange(std::move(result.value), dense));
  Tensor tensor = tensor_over(std::move(storage), std::move(dense), dtype);
  if (result.history && GradMode::is_enabled()) attach(impl_of(tensor), std::move(result.history));
  return tensor;
}

Tensor make_tensor(Variable result) {
  Layout layout = result.layout();
  return make_tensor(std::move(result), std::move(layout));
}

Tensor make_alias(const Tensor& source, Layout layout, ScalarType dtype) {
  Tensor alias = tensor_over(impl_of(source).storage, std::move(layout), dtype);
  impl_of(alias).quantizer = impl_of(source).quantizer;
  return alias;
}

Tensor make_shared_tensor(BufferRef memory, Layout layout, ScalarType dtype) {
  const int64_t count = layout.end() * (isComplexType(dtype) ? 2 : 1);
  auto storage =
      Ref<StorageImpl>::make(evaluated_node(real_type(dtype), {count}, std::move(memory)));
  storage->share();
  return tensor_over(std::move(storage), std::move(layout), dtype);
}

Tensor make_view(const Tensor& source, Layout layout, ScalarType dtype,
                 absl::FunctionRef<Variable(const Variable&)> elements) {
  TensorImpl& parent = impl_of(source);
  Tensor view = make_alias(source, std::move(layout), dtype);
  TensorImpl& impl = impl_of(view);
  impl.base = parent.base ? parent.base : detail::TensorAccess::pointer(source);
  impl.revision = impl.base->revision;
  impl.viewed_without_grad = parent.viewed_without_grad || !GradMode::is_enabled();
  if (!impl.viewed_without_grad && history_of(parent)) {
    // Only the history is wanted, so a placeholder stands for the source's value.
    const Operation& own = parent.history->operation;
    attach(impl, elements({record({Op::kEmpty, own.dtype, own.sizes}), parent.history,
                           source.is_complex()})
                     .history);
  }
  return view;
}

}  // namespace weft
