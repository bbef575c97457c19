#include "frontend/ops/broadcast.h"

#include <forward_list>

#include "frontend/ops/arguments.h"
#include "frontend/tensor/tensor_impl.h"
#include "support/check.h"

namespace weft {

Dims broadcast_sizes(IntArrayRef a, IntArrayRef b) {
  const IntArrayRef shorter = a.size() < b.size() ? a : b;
  Dims sizes = to_dims(a.size() < b.size() ? b : a);
  for (size_t k = 1; k <= shorter.size(); ++k) {
    int64_t& size = sizes[sizes.size() - k];
    const int64_t other = shorter[shorter.size() - k];
    WEFT_CHECK(size == other || size == 1 || other == 1,
               "shapes {} and {} do not broadcast: at dim -{} the sizes differ and neither is "
               "1. Use unsqueeze() or keepdim to line the dims up.",
               a, b, k);
    if (size == 1) size = other;
  }
  check_sizes(sizes);
  return sizes;
}

Broadcast::Broadcast(Operands operands) : Broadcast(operands, result_type(operands)) {}

Broadcast::Broadcast(Operands operands, ScalarType dtype, const Tensor* mask) : dtype_(dtype) {
  absl::InlinedVector<const Layout*, 3> layouts;
  std::forward_list<Layout> converted;
  const Layout of_number;
  Dims sizes;
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) {
      layouts.push_back(&of_number);
      continue;
    }
    const TensorImpl& tensor = impl_of(*operand.tensor());
    if (sizes.empty()) {
      sizes = tensor.layout.sizes;
    } else if (tensor.layout.sizes != sizes) {
      sizes = broadcast_sizes(sizes, tensor.layout.sizes);
    }
    // PyTorch copies an operand to convert it, and goes by the strides of the copy.
    const bool is_copied = tensor.dtype != dtype && operand.tensor() != mask;
    layouts.push_back(is_copied ? &converted.emplace_front(copy_layout(tensor.layout))
                                : &tensor.layout);
  }
  layout_ = result_layout(sizes, layouts);
}

Variable Broadcast::operator()(const Operand& operand) const {
  const Tensor* tensor = operand.tensor();
  if (tensor == nullptr)
    return run_time_scalar(dtype_, layout_.sizes, operand.number()).cast(widened(dtype_));
  Variable value = read(*tensor);
  if (impl_of(*tensor).dtype != dtype_) value = value.cast(dtype_);
  if (isReducedFloatingType(dtype_)) value = value.cast(kFloat32);
  if (value.sizes() != layout_.sizes) value = value.expand(layout_.sizes);
  return value;
}

Variable Broadcast::unrounded(const Operand& operand) const {
  const Tensor* tensor = operand.tensor();
  if (tensor == nullptr) return run_time_scalar(widened(dtype_), layout_.sizes, operand.number());
  return tensor->dim() == 0 ? read(*tensor).cast(widened(dtype_)).expand(layout_.sizes)
                            : (*this)(operand);
}

Tensor Broadcast::finish(Variable result) {
  if (isReducedFloatingType(dtype_) && result.dtype() == kFloat32) result = result.cast(dtype_);
  return make_tensor(std::move(result), std::move(layout_));
}

}  // namespace weft
