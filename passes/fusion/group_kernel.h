#pragma once
#include <optional>
#include <vector>

#include "ir/program.h"
#include "passes/fusion/space.h"

namespace weft {

/// Stored nodes that one step computes together.
struct Group {
  Space space;
  std::vector<NodeId> members;  ///< In graph order.
  std::vector<NodeId> writes;   ///< The members that reach memory.
};

/// Writes the kernel that computes a group, inlining every node that is not `stored`. Views vanish
/// into index expressions here. The step's pointers and scalars are numbered by node.
///
/// Gives nothing if one member reads another at a position other than the one being computed, so
/// fusion tries a group by building it. The group must not be a routine.
std::optional<Step> build_group_kernel(const Graph& graph, const std::vector<bool>& stored,
                                       const Group& group);

}  // namespace weft
