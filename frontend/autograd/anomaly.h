// Finding the op that first makes a NaN. Each public op's result, and each gradient that it passes
// on, is computed and looked at. Fusion changes no element-wise bit, so the op is the same as in a
// fused kernel.
#pragma once
#include "frontend/ops/run_op.h"
#include "frontend/tensor/variable.h"

namespace weft {

bool looks_for_nans();

/// Says that the op under way is asked for a NaN, as `masked_fill(x, mask, NAN)` is.
void note_nan_argument();
/// Whether one of an op's tensors has a NaN already, or it takes none. It is then not to blame.
bool may_be_given_nans(Givens operands);
/// Throws if the value, which the op `name` has just recorded, has a NaN that it was not asked for.
void check_result_for_nans(const char* name, const NodeRef& value);
/// Throws if the gradient, to which the history's op has just added, has a NaN.
void check_gradient_for_nans(const History& history, const Variable& gradient);

}  // namespace weft
