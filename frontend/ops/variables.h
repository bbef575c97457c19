// Primitives on variables, for ops to be composed of. Their arguments are already checked.
#pragma once
#include "frontend/autograd/history.h"

namespace weft {

/// A number that passes may fold, and one that is bound at run time so that plans can be reused.
Variable constant(ScalarType dtype, IntArrayRef sizes, double value);
Variable run_time_scalar(ScalarType dtype, IntArrayRef sizes, Literal value);
/// Each element's row-major position.
Variable iota(IntArrayRef sizes);

Variable elementwise(Op op, Variables operands);
Variable cast(Variable x, ScalarType dtype);
Variable view(Variable x, const Layout& window);
Variable reshape(Variable x, IntArrayRef sizes);
Variable expand(Variable x, IntArrayRef sizes);
/// The reduced dims keep size 1.
Variable reduce(Op op, Variable x, Axes axes);

/// `x`, failing whatever reads it if `is_bad` holds anywhere. `complaint` is a static message in
/// which {0} stands for a bad element of x and {1} for `limit`.
Variable checked(Variable x, Variable is_bad, const char* complaint, int64_t limit = 0);

}  // namespace weft
