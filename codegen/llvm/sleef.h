// The ops that SLEEF computes a whole vector at a time, within 1 ULP for every argument.
#pragma once
#include "ir/op_table.h"

namespace weft {

/// The function for vectors of `bytes`, or null if there is none.
void* sleef_function(Op op, ScalarType dtype, int bytes);

}  // namespace weft
