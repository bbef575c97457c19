#pragma once
#include "ir/program/program.h"
#include "passes/fusion/fuse.h"

namespace weft {

/// Turns each group into loops, or into a routine; a matmul reads its operands through strides.
/// Each value gets a buffer of its own; `plan_memory` then lets them share.
[[nodiscard]] Program lower(const FusedGraph& fused);

}  // namespace weft
