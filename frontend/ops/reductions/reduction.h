#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// The dims that one call reduces.
class ReducedDims {
 public:
  /// No list means all dims. So does an empty one, but for the ops where PyTorch takes it as none.
  enum class EmptyList : uint8_t { kAll, kNone };
  ReducedDims(const Tensor& x, OptionalIntArrayRef dims, bool keepdim,
              EmptyList empty = EmptyList::kAll);

  /// How many elements go into each result.
  int64_t length() const { return length_; }
  const ReducedDims& needs_elements() const;

  Variable over(Op op, const Variable& x) const { return x.reduce(op, axes_); }
  Variable mean(const Variable& x) const;
  /// Each element's row-major position among those that it is reduced with.
  Variable positions() const;
  Tensor finish(const Variable& result, ScalarType dtype) const;

 private:
  Axes axes_;
  Dims sizes_;
  Dims result_sizes_;
  int64_t length_ = 1;
};

/// Refuses integers and bools.
void require_inexact(ScalarType dtype);

}  // namespace weft
