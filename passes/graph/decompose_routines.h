#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Replaces attention by its decomposition where the routine would not pay. One query is a product
/// with a vector, which is best as a fused sum, and tiny heads would be mostly overhead.
[[nodiscard]] Graph decompose_small_routines(const Graph& graph);

/// Replaces every routine that has a decomposition, and drops `packed`. Those are for a CPU.
[[nodiscard]] Graph decompose_routines(const Graph& graph);

}  // namespace weft
