// The primitives of `Variable` that mix the parts of complex numbers, as real arithmetic. An op
// that has no meaning for them throws.
#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// `abs` gives reals.
Variable complex_map(Op op, const Variable& z);
/// Element-wise ops, and `matmul`.
Variable complex_map(Op op, const Variable& z, const Variable& w);
Variable complex_reduce(Op op, const Variable& z, Axes axes);
Variable complex_cumprod(const Variable& z, int64_t dim);
Variable complex_scatter(Op op, const Variable& z, int64_t dim, const Variable& index,
                         const Variable& elements);

/// A real value is its own.
Variable conjugate(const Variable& z);
Variable phase(const Variable& z);
Variable from_polar(const Variable& radius, const Variable& angle);

}  // namespace weft
