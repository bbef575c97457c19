#include "passes/graph/remove_copies.h"

#include "passes/graph/remove_dead_code.h"

namespace weft {

Graph remove_copies(const Graph& graph) {
  Graph result = graph;
  for (Node& node : result.nodes) {
    for (NodeId& operand : node.operands) {
      if (result[operand].op == Op::kContiguous) operand = result[operand].operands[0];
    }
  }
  return remove_dead_code(result);
}

}  // namespace weft
