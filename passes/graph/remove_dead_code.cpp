#include "passes/graph/remove_dead_code.h"

namespace weft {

Graph remove_dead_code(const Graph& graph) {
  std::vector<bool> needed(graph.nodes.size());
  for (const NodeId output : graph.outputs) needed[output] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    for (const NodeId operand : graph[id].operands) needed[operand] = true;
  }

  Graph result{.outputs = graph.outputs, .symbols = graph.symbols};
  std::vector<NodeId> moved_to(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id] && !is_parameter(graph[id])) continue;
    moved_to[id] = result.size();
    result.nodes.push_back(graph[id]);
    for (NodeId& operand : result.nodes.back().operands) operand = moved_to[operand];
  }
  for (NodeId& output : result.outputs) output = moved_to[output];
  return result;
}

}  // namespace weft
