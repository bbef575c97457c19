#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// For a CPU. Replaces attention by its decomposition where the routine would not pay: one query is
/// a product with a vector, which is best as a fused sum, and tiny heads would be mostly overhead.
/// Also replaces the routines that only a GPU has.
[[nodiscard]] Graph decompose_small_routines(const Graph& graph);

/// For a GPU. Replaces every routine that has a decomposition, and drops `packed`. Attention stays
/// if it has more than one block of queries.
[[nodiscard]] Graph decompose_routines(const Graph& graph);

}  // namespace weft
