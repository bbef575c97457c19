#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Rewrites composite ops into primitives, so that later passes and back ends know only those.
/// A product with a vector or of integers becomes a multiply and a sum, which fuse with their
/// neighbours. Runs after differentiation, which wants the composite ops whole.
[[nodiscard]] Graph decompose(const Graph& graph);

}  // namespace weft
