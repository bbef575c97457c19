#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Gives each output memory of its own with the fewest copies. An output that is an input, or that
/// is returned twice, gets a `contiguous`. A copy or reshape of a value that lands in fresh memory
/// anyway is replaced by that value: a caller takes an output as its elements in order, whatever
/// its shape. The last pass before fusion.
[[nodiscard]] Graph separate_outputs(const Graph& graph);

}  // namespace weft
