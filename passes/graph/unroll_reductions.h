#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Writes out a short reduction of broadcast operands as element-wise ops on its slices, as for the
/// distances between two sets of points. It then fuses into any reader, another reduction included,
/// and each operand's loads leave the loops that they do not vary with.
[[nodiscard]] Graph unroll_reductions(const Graph& graph);

}  // namespace weft
