#pragma once
#include <map>
#include <string>
#include <vector>

#include "passes/fusion/group_kernel.h"

namespace weft {

/// What kept a node out of the kernel of one that it reads.
enum class Obstacle : uint8_t {
  kOtherLoops,   ///< The two go over other elements, or reduce other dims.
  kOtherPlaces,  ///< One reads the other at other positions than that being computed.
  kTooLarge,
  kSplitReduction,  ///< The result of a split reduction cannot be used in its own kernel.
  kCycle,           ///< A third kernel must run between them.
};
/// By reader and producer.
using Obstacles = std::map<std::pair<NodeId, NodeId>, Obstacle>;

/// A graph cut into the steps that will run.
struct FusedGraph {
  Graph graph;
  std::vector<bool> stored;
  std::vector<Group> groups;  ///< In the order that they run.
  Obstacles obstacles;
};

/// Cuts a graph into kernels. Take `y = softmax(x * 2) @ w`, once softmax is decomposed:
///
///     a = x * 2        cheap, so each reader computes it for itself, and it is never stored
///     m = amax(a)      starts a group, whose loops go over the rows and, serially, along each
///     e = exp(a - m)   reads m only in its own row, so it joins m's group
///     s = sum(e)       reduces the same rows, so it joins too
///     p = e * (1 / s)  likewise. Only p is read from outside, so only p is written
///     y = p @ w        a routine reads whole buffers, so it is a group of its own
///
/// In general, cheap nodes are inlined into their readers (see choose_stored.h);
/// each of the rest then joins the group of a node that it reads, or of one that reads the same
/// memory, when both can run in one loop nest. That gives kernels with several outputs, producers
/// inside reductions, and reductions together with their consumers.
/// Expects the graph that `optimize` returns.
[[nodiscard]] FusedGraph fuse(Graph graph);

/// The group's members and all that is inlined into them, parameters aside.
std::set<NodeId> computed_in(const FusedGraph& fused, const Group& group);

/// Each step with the nodes that it computes, inlined ones included.
std::string to_string(const FusedGraph& fused);

}  // namespace weft
