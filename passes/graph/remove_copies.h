#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Lets kernels read through a `contiguous` copy: `exp(contiguous(permute(x)))` becomes
/// `exp(permute(x))`. A generated kernel can index any layout, so the copy only costs traffic.
/// A copy that the graph returns stays, since its memory is observed; its other readers skip it.
[[nodiscard]] Graph remove_copies(const Graph& graph);

}  // namespace weft
