#pragma once
#include <vector>

#include "ir/graph.h"

namespace weft {

/// Decides which nodes are computed once, as members of a group; every other node is computed again
/// inside each of its readers. A stored node whose readers all join its group never reaches memory,
/// so storing too many costs little, while storing too few repeats work.
std::vector<bool> choose_stored(const Graph& graph);

/// The node whose memory a matmul reads for `operand`: it follows one view's strides itself.
inline NodeId matmul_source(const Graph& graph, NodeId operand) {
  return graph[operand].op == Op::kView ? graph[operand].operands[0] : operand;
}

}  // namespace weft
