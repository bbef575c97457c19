#pragma once
#include "frontend/tensor/variable.h"
#include "weft/tensor.h"

namespace weft {

void check_dropout_probability(double p);

/// Zeroes `x` where the uniform `draws`, which broadcast to it, are below `p`, and scales the rest.
Tensor apply_dropout(const Tensor& x, const Variable& draws, double p);

}  // namespace weft
