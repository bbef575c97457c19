#pragma once
#include "frontend/autograd/history.h"

namespace weft {

/// Gives `target` new elements, of its own sizes and dtype. Every alias sees them.
void write(const char* op, const Tensor& target, Variable elements);

/// Refuses, as PyTorch does, a source that covers some but not all of the same memory as the
/// target.
void check_no_partial_overlap(const char* op, const Tensor& target, const Tensor& source);

}  // namespace weft
