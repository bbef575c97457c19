// Derivatives of the ops that move elements without changing them.
#pragma once
#include "passes/autodiff/derivatives.h"

namespace weft {

Value view_rule(const Backward& b);
Value update_rule(const Backward& b);
Value cat_rule(const Backward& b);
Value gather_rule(const Backward& b);
Value scatter_rule(const Backward& b);

}  // namespace weft
