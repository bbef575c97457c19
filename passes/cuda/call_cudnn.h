#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Hands convolutions and their gradients to cuDNN, which writes no patches. Those that it cannot
/// describe, such as one with more padding at one end, are left to be lowered. So are those with
/// one filter for each group, which fuse. Runs before `widen_halves`.
[[nodiscard]] Graph call_cudnn(const Graph& graph);

}  // namespace weft
