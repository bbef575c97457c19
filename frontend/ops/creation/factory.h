#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// The checked dtype and layout of a tensor that a factory is about to make. While it lives, values
/// are recorded on that tensor's device.
class Factory {
 public:
  Factory(IntArrayRef sizes, const TensorOptions& options,
          ScalarType default_dtype = get_default_dtype(), std::optional<MemoryFormat> format = {});
  /// For the `_like` forms.
  Factory(const Tensor& model, const TensorOptions& options,
          std::optional<MemoryFormat> format = {});

  ScalarType dtype() const { return dtype_; }
  const Dims& sizes() const { return layout_.sizes; }
  /// `elements` has the tensor's sizes, and is converted to its dtype and device.
  Tensor finish(const Variable& elements) const;

 private:
  ScalarType dtype_;
  Layout layout_;
  bool requires_grad_;
  bool pins_;
  RecordOn place_;
};

}  // namespace weft
