#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// `result`, which is the holomorphic function `op` of complex `operands`, with the derivative that
/// calculus gives it. The real formulas for its parts have branches, radii and angles, whose own
/// derivatives are not finite at many points where the function's is.
Variable with_complex_rule(Op op, const Variable& result, Variables operands);

}  // namespace weft
