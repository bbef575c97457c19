#pragma once
#include <string>
#include <vector>

#include "passes/fusion/group_kernel.h"

namespace weft {

/// A graph cut into the steps that will run.
struct FusedGraph {
  Graph graph;
  std::vector<bool> stored;
  std::vector<Group> groups;  ///< In the order that they run.
};

/// Cuts a graph into kernels. Cheap nodes are inlined into their readers (see choose_stored.h);
/// each of the rest then joins the group of a node that it reads, or of one that reads the same
/// memory, when both can run in one loop nest. That gives kernels with several outputs, producers
/// inside reductions, and reductions together with their consumers.
/// Expects the graph that `optimize` returns.
[[nodiscard]] FusedGraph fuse(Graph graph);

/// Each step with the nodes that it computes, inlined ones included.
std::string to_string(const FusedGraph& fused);

}  // namespace weft
