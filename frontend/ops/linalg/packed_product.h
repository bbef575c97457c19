#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

/// `x @ matrix`, if that is the transpose of a packed weight; else undefined. It multiplies by all
/// that the parts hold, so that no edge cuts a block, and rounds x if the weight says that it may.
Tensor try_packed_product(const Tensor& x, const Tensor& matrix);

}  // namespace weft
