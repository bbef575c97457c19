#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Cuts a few long scans into many short ones, since at most a block of threads works on each:
///
///     cumsum(x[n])  ->  cumsum(pieces[p, n/p], 1) + (the cumsum of the earlier pieces' sums)
///
/// Runs after `widen_halves`.
[[nodiscard]] Graph split_scans(const Graph& graph);

}  // namespace weft
