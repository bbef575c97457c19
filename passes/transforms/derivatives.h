// The table of derivatives.
#pragma once
#include "ir/graph/derivative.h"

namespace weft {

/// Null for an op that passes no gradient on: sources, comparisons, integer ops.
const Derivative* find_derivative(Op op);

/// The gradient of the operand at `b.position`; perhaps no value.
Value operand_gradient(Backward b);

}  // namespace weft
