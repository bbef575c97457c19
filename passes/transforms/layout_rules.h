// Derivatives of the ops that move elements without changing them.
#pragma once
#include "passes/transforms/derivatives.h"

namespace weft {

/// The transpose of a view: each element of a `source` gets the sum of the `parts` at the places
/// where `window` shows it.
Value sum_into(const Type& source, Window window, Value parts);

Value view_rule(const Backward& b);
/// Adds the gradient of a slice or a gather to its own part of the source's gradient, so that
/// taking n parts does not cost n passes over the source. Gives no value for another op.
Value add_gradient_of_part(const Backward& b, Value so_far);
Value update_rule(const Backward& b);
Value cat_rule(const Backward& b);
Value gather_rule(const Backward& b);
Value scatter_rule(const Backward& b);

}  // namespace weft
