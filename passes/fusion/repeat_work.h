#pragma once
#include "passes/fusion/group_kernel.h"

namespace weft {

/// Has a kernel compute a large element-wise value again, if it reads that value's operands anyway
/// and would otherwise fetch the value from before a matmul. So a backward pass takes `tanh(h)`
/// from the `h` that it loads, and the forward pass need not store it.
void repeat_work(const Graph& graph, const std::vector<bool>& stored,
                 std::vector<GroupWithReads>& groups);

}  // namespace weft
