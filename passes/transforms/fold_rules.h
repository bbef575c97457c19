// Derivatives of the ops that combine many elements: reductions, scans and combining scatters.
#pragma once
#include "passes/transforms/derivatives.h"

namespace weft {

Value sum_rule(const Backward& b);
Value prod_rule(const Backward& b);
Value reduced_extremum_rule(const Backward& b);
Value cumsum_rule(const Backward& b);
Value cumprod_rule(const Backward& b);
Value scatter_add_rule(const Backward& b);
Value scatter_mul_rule(const Backward& b);
Value scatter_extremum_rule(const Backward& b);

}  // namespace weft
