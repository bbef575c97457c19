// What all losses share.
#pragma once
#include "frontend/ops/ops.h"

namespace weft {

/// Applies one of `Reduction`. A mean is over `total` if that is given, and otherwise over the
/// count of losses.
Tensor reduce_losses(const Tensor& losses, int64_t reduction, ScalarType dtype,
                     const Tensor& total = {});

/// The dtype that the two promote to, which must be a real float.
ScalarType float_result(const Tensor& x, const Tensor& target);

}  // namespace weft
