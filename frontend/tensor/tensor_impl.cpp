#include "frontend/tensor/tensor_impl.h"

#include "frontend/autograd/aliasing.h"
#include "frontend/autograd/tangents.h"
#include "frontend/ops/run_op.h"
#include "frontend/tensor/packed_weight.h"
#include "runtime/trace/examples.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

void attach(TensorImpl& tensor, HistoryRef history) {
  if (!history) return;
  const Dims sizes = tensor.stored_layout().sizes;
  if (history->has_tensor || history->operation.sizes != sizes) {
    history = view_history(history, Layout::contiguous(sizes));
  }
  if (history) history->has_tensor = true;
  tensor.history = std::move(history);
}

}  // namespace

void detail::TensorAccess::refuse_undefined() {
  WEFT_FAIL(
      "the tensor is undefined: it was default-constructed or moved from, or is the grad() "
      "of a tensor that has no gradient yet. Test it with defined().");
}

void detail::TensorAccess::refuse_sparse() {
  WEFT_FAIL("not defined for a sparse tensor. Use to_dense(), or work on its values().");
}

const HistoryRef& history_of(TensorImpl& tensor) {
  if (tensor.base && tensor.revision != tensor.base->revision) refresh_view_history(tensor);
  return tensor.history;
}

const HistoryRef& required_history(const char* op, const char* role, const Tensor& tensor) {
  const HistoryRef& history = history_of(any_impl_of(tensor));
  WEFT_CHECK(is_tracked(history),
             "{}: {} does not require grad. Call requires_grad_() on the tensors to differentiate "
             "by before computing with them, with gradients on.",
             op, role);
  return history;
}

bool has_derivative(const Tensor& tensor) {
  const HistoryRef& history = history_of(any_impl_of(tensor));
  return (is_tracked(history) && GradMode::is_enabled()) || has_tangent(history);
}

Tensor across_examples(const Tensor& tensor) {
  if (!is_example(tensor)) return tensor;
  Variable all = read(tensor).detached();
  all.value = NodeRef(all_examples(all.value));
  return make_tensor(std::move(all));
}

Tensor as_examples_like(const Tensor& model, const Tensor& all) {
  if (!is_example(model)) return all;
  Variable example = read(all).detached();
  example.value = with_all_examples(impl_of(model).storage->value(),
                                    [&](const NodeRef&) { return example.value; });
  return make_tensor(std::move(example));
}

std::vector<NodeRef> values_of(TensorList tensors) {
  std::vector<NodeRef> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors)
    values.push_back(all_examples(any_impl_of(tensor).storage->value()));
  return values;
}

Variable read(const Tensor& tensor) {
  const Device own = impl_of(tensor).storage->device();
  const Device wanted = RecordOn::device();
  if (own == wanted || current_op() == nullptr) return read_on(tensor, own);
  WEFT_CHECK(own.is_cpu(), "an operand is on {}, but the op runs on {}. Move it with to().",
             own.str(), wanted.str());
  return read_on(tensor, wanted);
}

Variable read_on(const Tensor& tensor, Device device, bool non_blocking) {
  TensorImpl& impl = impl_of(tensor);
  WEFT_CHECK(!isQIntType(impl.dtype), "not defined for {}. Use dequantize() or int_repr().",
             impl.dtype);
  const bool is_complex = isComplexType(impl.dtype);
  const bool is_unsigned = isBarebonesUnsignedType(impl.dtype);
  const StorageImpl& storage = *impl.storage;
  if (const PackedWeight* weight = packing_of(impl);
      weight != nullptr && device == storage.device()) [[unlikely]]
    return {weight->elements(impl.dtype).view(impl.layout).value, history_of(impl)};
  if (device == storage.device())
    return {is_complex ? storage.read(impl.stored_layout()) : storage.read(impl.layout),
            history_of(impl), is_complex, is_unsigned};
  Variable moved{
      storage.read_on(device, impl.stored_layout(), !non_blocking), {}, is_complex, is_unsigned};
  moved.history = transfer_history(in_grad_mode(history_of(impl)), storage.device(), device);
  return moved;
}

// Unless the layout is sparse, its run of memory is copied as it lies, with no kernel.
Tensor on_host(const Tensor& tensor) {
  if (packing_of(any_impl_of(tensor)) != nullptr) return on_host(unpacked(tensor));
  if (tensor.is_cpu()) return tensor;
  const TensorImpl& impl = impl_of(tensor);
  const Layout stored = impl.stored_layout();
  const int64_t span = stored.end() - stored.offset;
  if (span > 2 * stored.numel()) return make_tensor(read_on(tensor, kCPU).detached());
  return tensor_over(
      Ref<StorageImpl>::make(impl.storage->read_on(kCPU, {{span}, {1}, stored.offset}, true)),
      Layout{impl.layout.sizes, impl.layout.strides}, impl.dtype);
}

Tensor make_tensor(Variable result, Layout dense) {
  const ScalarType dtype = result.dtype();
  auto storage = Ref<StorageImpl>::make(
      result.is_complex ? arrange(std::move(result.value), layout_of_parts(dense))
                        : arrange(std::move(result.value), dense));
  Tensor tensor = tensor_over(std::move(storage), std::move(dense), dtype);
  if (result.history) attach(impl_of(tensor), in_grad_mode(result.history));
  return tensor;
}

Tensor make_tensor(Variable result) {
  Layout layout = result.layout();
  return make_tensor(std::move(result), std::move(layout));
}

Tensor make_alias(const Tensor& source, Layout layout, ScalarType dtype) {
  Tensor alias = tensor_over(any_impl_of(source).storage, std::move(layout), dtype);
  impl_of(alias).quantizer = any_impl_of(source).quantizer;
  return alias;
}

Tensor make_shared_tensor(BufferRef memory, Layout layout, ScalarType dtype) {
  const int64_t count = layout.end() * (isComplexType(dtype) ? 2 : 1);
  auto storage =
      Ref<StorageImpl>::make(evaluated_node(stored_type(dtype), {count}, std::move(memory)));
  storage->share();
  return tensor_over(std::move(storage), std::move(layout), dtype);
}

Tensor make_view(const Tensor& source, Layout layout, ScalarType dtype,
                 absl::FunctionRef<Variable(const Variable&)> elements) {
  TensorImpl& parent = any_impl_of(source);
  WEFT_CHECK(!parent.quantizer.channels,
             "a tensor that is quantised by channel has no views. Use dequantize().");
  Tensor view = make_alias(source, std::move(layout), dtype);
  TensorImpl& impl = impl_of(view);
  impl.base = parent.base ? parent.base : detail::TensorAccess::pointer(source);
  impl.revision = impl.base->revision;
  impl.viewed_without_grad = parent.viewed_without_grad || !GradMode::is_enabled();
  if (!history_of(parent)) return view;
  HistoryRef history = in_grad_mode(parent.history);
  if (history) {
    // Only the history is wanted, so a placeholder stands for the source's value.
    const Operation& own = history->operation;
    history = elements({record({Op::kEmpty, own.dtype, own.sizes}), history, source.is_complex()})
                  .history;
  }
  const bool is_dead_end = !GradMode::is_enabled() && parent.history->is_tracked;
  attach(impl, is_dead_end ? dead_end_history(impl, history) : history);
  return view;
}

}  // namespace weft
