#pragma once
#include <set>
#include <vector>

#include "passes/fusion/group_kernel.h"

namespace weft {

struct GroupWithReads {
  Group group;
  /// The stored nodes outside the group that it needs in memory.
  std::set<NodeId> reads;
};

/// Puts groups in an order that respects their reads. It follows the graph's order, except that a
/// group which could overwrite a value waits, if it can, for that value's other readers.
std::vector<Group> order_groups(const Graph& graph, std::vector<GroupWithReads> groups);

}  // namespace weft
