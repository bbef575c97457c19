#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// Gives `target` new elements, of its own sizes and dtype. Every alias sees them.
Tensor& write(const Tensor& target, Variable elements);

/// Refuses, as PyTorch does, a source that covers some but not all of the same memory as the
/// target.
void check_no_partial_overlap(const Tensor& target, const Tensor& source);

/// A number that fits the dtype, or a 0-d tensor, as elements of that dtype and shape.
Variable fill_value(const Operand& value, ScalarType dtype, IntArrayRef sizes);

}  // namespace weft
