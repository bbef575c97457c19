#include "passes/graph/separate_outputs.h"

#include <set>

#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

// The node under any copies and reshapes, which has the same elements in the same order.
NodeId same_elements(const Graph& graph, NodeId id) {
  while (graph[id].op == Op::kContiguous ||
         (graph[id].op == Op::kView &&
          graph[id].window.is_reshape_of(graph[graph[id].operands[0]].type.shape))) {
    id = graph[id].operands[0];
  }
  return id;
}

bool lands_in_memory(const Node& node) {
  const OpKind kind = kind_of(node.op);
  return is_routine(node.op) || kind == OpKind::kResult || kind == OpKind::kScan ||
         kind == OpKind::kWrite || kind == OpKind::kReduce;
}

}  // namespace

Graph separate_outputs(const Graph& graph) {
  Graph result = graph;
  std::set<NodeId> taken;
  for (NodeId& output : result.outputs) {
    const NodeId origin = same_elements(graph, output);
    if (lands_in_memory(graph[origin]) && !taken.contains(origin)) output = origin;
    if (graph[output].op == Op::kInput || taken.contains(output)) {
      const bool has_elements = graph[output].element_count() != 0;
      result.nodes.push_back(
          has_elements
              ? Node{.op = Op::kContiguous, .operands = {output}, .type = graph[output].type}
              : Node{.op = Op::kEmpty, .type = graph[output].type});
      result.nodes.back().provenance = graph[output].provenance;
      output = result.size() - 1;
    }
    taken.insert(output);
  }
  return remove_dead_code(result);
}

}  // namespace weft
