// PyTorch's rules for the shape, dtype and strides of an element-wise result.
#pragma once
#include <initializer_list>

#include "frontend/autograd/history.h"

namespace weft {

/// An element-wise op's argument: a tensor, which must outlive this, or a number.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& number) : number_(number) {}
  /// A bool tensor that selects, and so is not converted to the op's dtype.
  static Operand mask(const Tensor& tensor) {
    Operand operand(tensor);
    operand.is_mask_ = true;
    return operand;
  }

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Scalar& number() const { return number_; }
  ScalarType dtype() const { return tensor_ != nullptr ? tensor_->scalar_type() : number_.type(); }
  ScalarType dtype_in(ScalarType op_dtype) const { return is_mask_ ? kBool : op_dtype; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
  bool is_mask_ = false;
};
using Operands = std::initializer_list<Operand>;

/// Tensors with dims outrank 0-d tensors, which outrank numbers, unless the lower rank is of a
/// higher kind (bool, integer, float).
ScalarType result_type(Operands operands);
inline ScalarType float_type(ScalarType dtype) { return isFloatingType(dtype) ? dtype : kFloat32; }
/// Whether a result may be written in place into a tensor of dtype `to`: its kind must not fall.
bool can_cast(ScalarType from, ScalarType to);

Dims broadcast_sizes(const char* op, IntArrayRef a, IntArrayRef b);

/// A dense layout whose dims are in the order that the operands' strides suggest.
Layout result_layout(const Dims& sizes, ArrayRef<const Layout*> operands);

/// One call of an element-wise op: it brings the operands to the result's shape and dtype.
class Broadcast {
 public:
  Broadcast(const char* op, Operands operands, ScalarType dtype);

  ScalarType dtype() const { return dtype_; }
  Variable operator()(const Operand& operand) const;
  Variable constant(double value) const;
  Tensor finish(Variable result);

 private:
  Layout layout_;
  ScalarType dtype_;
};

}  // namespace weft
