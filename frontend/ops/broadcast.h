#pragma once
#include <initializer_list>

#include "frontend/tensor/variable.h"

namespace weft {

Dims broadcast_sizes(IntArrayRef a, IntArrayRef b);

/// One call of an element-wise op. It brings the operands to the result's shape and dtype, and
/// gives the result PyTorch's strides. Halves are computed as float32, and rounded once in
/// `finish`.
class Broadcast {
 public:
  using Operands = std::initializer_list<Operand>;
  /// `mask`, if any, is one of the operands, and is not converted.
  Broadcast(Operands operands, ScalarType dtype, const Tensor* mask = nullptr);
  /// With the dtype that the operands promote to.
  explicit Broadcast(Operands operands);

  ScalarType dtype() const { return dtype_; }
  const Dims& sizes() const { return layout_.sizes; }
  Variable operator()(const Operand& operand) const;
  /// Likewise, but a number or 0-d tensor is not first rounded to a half.
  Variable unrounded(const Operand& operand) const;
  Tensor finish(Variable result);

 private:
  Layout layout_;
  ScalarType dtype_;
};

}  // namespace weft
