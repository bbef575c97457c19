// An op's result type, from its operands'. The trace applies these rules to plain numbers, and the
// graph to symbolic sizes once it has checked the operands.
#pragma once
#include <bit>

#include "ir/graph/attributes.h"
#include "ir/op_table.h"

namespace weft {

/// `operand(k)` gives the sizes of operand `k` of `count`. The op's rule is neither `kStated` nor
/// `kSpecial`.
template <typename OperandSizes>
auto result_sizes(Op op, Axes axes, size_t count, const OperandSizes& operand) {
  const ShapeRule rule = op_def(op).shape;
  auto sizes = operand(rule == ShapeRule::kSecond ? 1 : 0);
  if (rule == ShapeRule::kReduced) {
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (has_axis(axes, dim)) sizes[dim] = 1;
    }
  } else if (rule == ShapeRule::kJoined) {
    const int dim = std::countr_zero(axes);
    for (size_t k = 1; k < count; ++k) sizes[dim] = sizes[dim] + operand(k)[dim];
  } else if (rule == ShapeRule::kProduct) {
    sizes.back() = operand(1).back();
  }
  return sizes;
}

/// `operand(k)` gives the dtype of operand `k`. The op does not choose its dtype.
template <typename OperandDtype>
ScalarType result_dtype(Op op, const OperandDtype& operand) {
  return is_comparison(op) ? kBool : operand(op == Op::kWhere ? 1 : 0);
}

}  // namespace weft
