#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Makes the sizes of quantised weights constants, with guards. Unpacking divides positions by the
/// lengths of blocks, and only constants show that those divisions can become loops. A model has
/// few shapes of weights, so this costs few plans.
[[nodiscard]] Graph pin_weight_sizes(const Graph& graph);

}  // namespace weft
