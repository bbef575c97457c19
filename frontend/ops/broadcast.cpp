#include "frontend/ops/broadcast.h"

#include <algorithm>
#include <array>
#include <forward_list>
#include <numeric>

#include "frontend/ops/arguments.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"

namespace weft {
namespace {

int kind_rank(ScalarType dtype) {
  if (dtype == kBool) return 0;
  return isFloatingType(dtype) ? 2 : 1;
}

// Positive if dim `a` should lie outside dim `b`, and 0 if no operand has a say.
int compare_dims(int64_t a, int64_t b, const Dims& sizes, const std::vector<Dims>& strides) {
  for (const Dims& own : strides) {
    if (own[a] == 0 || own[b] == 0) continue;
    if (own[a] != own[b]) return own[a] > own[b] ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// An insertion sort from the innermost dim out, which leaves undecided dims where they are.
Dims order_by_strides(const Dims& sizes, const std::vector<Dims>& strides) {
  Dims order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    size_t moving = next;
    for (size_t inner = next; inner-- > 0;) {
      const int verdict = compare_dims(order[inner], order[moving], sizes, strides);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[inner], order[std::exchange(moving, inner)]);
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

ScalarType result_type(Operands operands) {
  // Numbers, 0-d tensors, other tensors.
  std::array<std::optional<ScalarType>, 3> tiers;
  for (const Operand& operand : operands) {
    const Tensor* tensor = operand.tensor();
    ScalarType dtype = operand.dtype();
    if (tensor == nullptr && dtype == kFloat64) dtype = kFloat32;
    std::optional<ScalarType>& tier = tiers[tensor == nullptr ? 0 : 1 + int{tensor->dim() > 0}];
    tier = promote(tier.value_or(dtype), dtype);
  }
  ScalarType result = kBool;
  for (const std::optional<ScalarType>& tier : tiers) {
    if (tier && kind_rank(*tier) >= kind_rank(result)) result = *tier;
  }
  return result;
}

bool can_cast(ScalarType from, ScalarType to) { return kind_rank(from) <= kind_rank(to); }

Dims broadcast_sizes(const char* op, IntArrayRef a, IntArrayRef b) {
  const IntArrayRef shorter = a.size() < b.size() ? a : b;
  Dims sizes = to_dims(a.size() < b.size() ? b : a);
  for (size_t k = 1; k <= shorter.size(); ++k) {
    int64_t& size = sizes[sizes.size() - k];
    const int64_t other = shorter[shorter.size() - k];
    WEFT_CHECK(size == other || size == 1 || other == 1,
               "{}: shapes {} and {} do not broadcast: at dim -{} the sizes differ and neither is "
               "1. Use unsqueeze() or keepdim to line the dims up.",
               op, a, b, k);
    if (size == 1) size = other;
  }
  check_sizes(op, sizes);
  return sizes;
}

Layout result_layout(const Dims& sizes, ArrayRef<const Layout*> operands) {
  const auto all = [&](auto holds) { return std::ranges::all_of(operands, holds); };
  if (all([](const Layout* own) { return own->is_contiguous(); })) return Layout::contiguous(sizes);
  if (operands[0]->is_dense() && all([&](const Layout* own) {
        return own->sizes == sizes && own->strides == operands[0]->strides;
      })) {
    return {sizes, operands[0]->strides};
  }
  std::vector<Dims> strides;
  for (const Layout* own : operands) {
    strides.push_back(own->expanded(sizes).strides);
    std::fill_n(strides.back().begin(), std::ssize(sizes) - own->rank(), 0);
  }
  return Layout::in_order(sizes, order_by_strides(sizes, strides));
}

Broadcast::Broadcast(const char* op, Operands operands, ScalarType dtype) : dtype_(dtype) {
  absl::InlinedVector<const Layout*, 3> layouts;
  std::forward_list<Layout> converted;
  Dims sizes;
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) continue;
    const TensorImpl& tensor = impl_of(*operand.tensor());
    if (layouts.empty()) {
      sizes = tensor.layout.sizes;
    } else if (tensor.layout.sizes != sizes) {
      sizes = broadcast_sizes(op, sizes, tensor.layout.sizes);
    }
    // PyTorch copies an operand to convert it, and goes by the strides of the copy.
    const bool is_copied = tensor.dtype != operand.dtype_in(dtype);
    layouts.push_back(is_copied ? &converted.emplace_front(preserved_layout(tensor.layout))
                                : &tensor.layout);
  }
  layout_ = result_layout(sizes, layouts);
}

Variable Broadcast::operator()(const Operand& operand) const {
  const ScalarType dtype = operand.dtype_in(dtype_);
  if (operand.tensor() != nullptr)
    return expand(cast(read(*operand.tensor()), dtype), layout_.sizes);
  return run_time_scalar(dtype, layout_.sizes, to_literal(operand.number(), dtype));
}

Variable Broadcast::constant(double value) const {
  return weft::constant(dtype_, layout_.sizes, value);
}

Tensor Broadcast::finish(Variable result) {
  return make_tensor(std::move(result), std::move(layout_));
}

}  // namespace weft
