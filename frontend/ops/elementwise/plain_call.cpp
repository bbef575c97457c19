#include "frontend/ops/elementwise/plain_call.h"

#include "frontend/tensor/tensor_impl.h"

namespace weft {
namespace {

bool is_plain(const TensorImpl& tensor) {
  if ((tensor.dtype != kFloat32 && tensor.dtype != kFloat64) || tensor.history || tensor.base ||
      tensor.layout.offset != 0 || tensor.storage->is_shared() || tensor.quantizer.packed) {
    return false;
  }
  if (tensor.storage->value()->is_example) return false;
  const Dims& sizes = tensor.storage->value()->operation.sizes;
  if (sizes.size() != tensor.layout.sizes.size()) return false;
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0; stride *= sizes[dim]) {
    if (tensor.layout.sizes[dim] != sizes[dim] || tensor.layout.strides[dim] != stride)
      return false;
  }
  return stride != 0;
}

bool are_alike(const TensorImpl& a, const TensorImpl& b) {
  return a.dtype == b.dtype && a.storage->device() == b.storage->device() &&
         std::ranges::equal(a.layout.sizes, b.layout.sizes);
}

template <typename... Operands>
Tensor result_like(const TensorImpl& model, Op op, Operands&&... operands) {
  return tensor_over(Ref<StorageImpl>::make(NodeRef::make(op, *model.storage->value(), std::nullopt,
                                                          std::forward<Operands>(operands)...)),
                     model.layout, model.dtype);
}

NodeRef scalar_like(const TensorImpl& model, const Scalar& number) {
  // A double past float's range becomes infinite here, where `toFloat` would refuse it.
  const float single =
      number.isFloatingPoint() ? static_cast<float>(number.toDouble()) : number.toFloat();
  return NodeRef::make(
      Op::kScalar, *model.storage->value(),
      model.dtype == kFloat32 ? Literal::of(single) : Literal::of(number.toDouble()));
}

}  // namespace

[[gnu::flatten]] Tensor try_plain_call(Op op, const Tensor& x) {
  const TensorImpl& tensor = impl_of(x);
  return is_plain(tensor) ? result_like(tensor, op, tensor.storage->value()) : Tensor();
}

[[gnu::flatten]] Tensor try_plain_call(Op op, const Operand& a, const Operand& b) {
  const bool is_swapped = a.tensor() == nullptr;
  const Operand& first = is_swapped ? b : a;
  const Operand& second = is_swapped ? a : b;
  if (first.tensor() == nullptr || !is_plain(impl_of(*first.tensor()))) return {};
  const TensorImpl& model = impl_of(*first.tensor());
  NodeRef other;
  if (second.tensor() != nullptr) {
    const TensorImpl& tensor = impl_of(*second.tensor());
    if (!is_plain(tensor) || !are_alike(model, tensor)) return {};
    other = tensor.storage->value();
  } else {
    if (second.number().isComplex()) return {};
    other = scalar_like(model, second.number());
  }
  NodeRef own = model.storage->value();
  if (is_swapped) std::swap(own, other);
  return result_like(model, op, std::move(own), std::move(other));
}

}  // namespace weft
