#pragma once
#include "passes/transforms/derivatives.h"

namespace weft {

/// One step of the reverse walk: `so_far` plus what b's node passes to the operand at `b.position`.
/// Either may be no value. The gradient of a slice or a look-up is added to just that part.
Value add_gradient(const Backward& b, Value so_far);

/// The graph with more outputs: for each floating-point input, the gradient of the first output's
/// sum. Its equal nodes must not have been merged, since each has a gradient of its own.
[[nodiscard]] Graph differentiate(const Graph& graph);

}  // namespace weft
