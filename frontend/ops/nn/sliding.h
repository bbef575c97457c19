// What convolution, pooling and padding share.
#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// An argument with a number for each of an image's `rank` dims, or one for all. Each must be at
/// least `least`.
Dims per_dim(const char* name, IntArrayRef given, int64_t rank, int64_t least);

/// Refuses a shape other than channels and `rank` more dims, with or without a batch before them.
/// Says whether there is a batch.
bool check_images(const Tensor& x, int64_t rank);

/// `x` with `before` more elements at the start of its last dims, and `after` at their ends. A
/// negative number takes elements away.
Variable pad_with(const Variable& x, IntArrayRef before, IntArrayRef after, const Scalar& value);

}  // namespace weft
