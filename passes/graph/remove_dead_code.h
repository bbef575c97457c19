#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Drops the nodes that no output depends on. Inputs and scalars stay, to keep their numbers.
[[nodiscard]] Graph remove_dead_code(const Graph& graph);

}  // namespace weft
