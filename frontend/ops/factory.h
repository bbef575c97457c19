#pragma once
#include "frontend/autograd/history.h"

namespace weft {

/// The checked dtype and layout of a tensor that a factory is about to make.
class Factory {
 public:
  Factory(const char* op, IntArrayRef sizes, const TensorOptions& options,
          ScalarType default_dtype = kFloat32);
  /// For the `_like` forms.
  Factory(const char* op, const Tensor& model, const TensorOptions& options);

  const char* op() const { return op_; }
  ScalarType dtype() const { return dtype_; }
  const Dims& sizes() const { return layout_.sizes; }
  /// `elements` has the tensor's sizes, and is converted to its dtype.
  Tensor finish(Variable elements) const;

 private:
  const char* op_;
  ScalarType dtype_;
  Layout layout_;
  bool requires_grad_;
};

}  // namespace weft
