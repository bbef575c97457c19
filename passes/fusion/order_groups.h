#pragma once
#include <vector>

#include "passes/fusion/group_kernel.h"

namespace weft {

/// Puts groups in an order that respects their reads. It follows the graph's order, except that a
/// group which frees much more memory than it fills goes first, and one which could overwrite a
/// value waits, if it can, for that value's other readers.
std::vector<Group> order_groups(const Graph& graph, std::vector<GroupWithReads> groups);

}  // namespace weft
