#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Common subexpression elimination: nodes with the same op, operands and attributes become one.
/// Runs after differentiation, since equal values can have different gradients.
[[nodiscard]] Graph merge_duplicates(const Graph& graph);

}  // namespace weft
