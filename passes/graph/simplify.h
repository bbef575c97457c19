#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Folds constants, composes views, and removes ops that do nothing or have no elements.
/// Every rule keeps each element-wise bit, so there is no `x * 0 -> 0` or `x + 0 -> x`.
/// Expects no composite ops. Afterwards, every op but a source has elements, as do its operands.
[[nodiscard]] Graph simplify(const Graph& graph);

}  // namespace weft
