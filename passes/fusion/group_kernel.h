#pragma once
#include <optional>
#include <set>
#include <vector>

#include "ir/program/program.h"
#include "passes/fusion/space.h"

namespace weft {

/// Stored nodes that one step computes together.
struct Group {
  Space space;
  std::vector<NodeId> members;  ///< In graph order.
  std::vector<NodeId> writes;   ///< The members that reach memory.
  /// Members of earlier groups that this one computes again, so that they need not reach memory.
  std::vector<NodeId> repeats;
};

struct GroupWithReads {
  Group group;
  /// The stored nodes outside the group that it needs in memory.
  std::set<NodeId> reads;
};

/// For the sizes' hints.
inline int64_t bytes_of(const Node& node) {
  return node.element_count().hint() * byte_width(node.type.dtype);
}

/// Writes the kernel that computes a group, inlining every node that is not `stored`. Views vanish
/// into index expressions here. The step's pointers and scalars are numbered by node.
///
/// Gives nothing if one member reads another at a position other than the one being computed, so
/// fusion tries a group by building it. The group must not be a routine.
std::optional<Step> build_group_kernel(const Graph& graph, const std::vector<bool>& stored,
                                       const Group& group);

}  // namespace weft
