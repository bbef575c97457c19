#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

/// A quantised tensor's integers, and back. Each shares the other's memory.
Tensor codes_of(const Tensor& quantized);
Tensor from_codes(const Tensor& codes, ScalarType dtype, Quantizer quantizer);

/// Throws unless there is a scale, and a zero point that the dtype holds, for each channel.
Quantizer by_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis,
                     IntArrayRef sizes, ScalarType dtype);

}  // namespace weft
