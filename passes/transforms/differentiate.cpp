#include "passes/transforms/differentiate.h"

#include <algorithm>
#include <map>

#include "passes/transforms/layout_rules.h"
#include "support/check.h"

namespace weft {
namespace {

std::vector<Value> gradients_of_parts(std::span<const Node> forward,
                                      const std::vector<NodeId>& results,
                                      const std::vector<Value>& gradients) {
  std::vector<Value> parts;
  for (const NodeId result : results) {
    const size_t number = forward[result].result.value;
    parts.resize(std::max(parts.size(), number + 1));
    parts[number] = parts[number] ? parts[number] + gradients[result] : gradients[result];
  }
  return parts;
}

// The reverse walk. `gradients` has an entry for each node: the seeds going in, and every gradient
// found coming out. Only paths that lead to a `wanted` node are followed.
void backpropagate(std::span<const Node> forward, GraphBuilder& builder,
                   std::vector<Value>& gradients, std::vector<bool> wanted) {
  GraphPrimals primals(builder);
  const auto count = static_cast<NodeId>(forward.size());
  for (NodeId id = 0; id < count; ++id) {
    const Node& node = forward[id];
    if (isFloatingType(node.type.dtype) &&
        std::ranges::any_of(node.operands, [&](NodeId operand) { return wanted[operand]; })) {
      wanted[id] = true;
    }
  }
  std::map<NodeId, std::vector<NodeId>> results_of;
  for (NodeId id = count - 1; id >= 0; --id) {
    if (!gradients[id] || !wanted[id]) continue;
    const Node& node = forward[id];
    builder.set_provenance({.origin = of_gradient(node.provenance.origin)});
    if (node.op == Op::kResult) {
      results_of[node.operands[0]].push_back(id);
      // The walk stops at a tuple once any of its parts has a gradient.
      gradients[node.operands[0]] = gradients[id];
      continue;
    }
    if (!node.operands.empty()) check_has_derivative(node);
    const std::vector<Value> of_parts = gives_tuple(node.op)
                                            ? gradients_of_parts(forward, results_of[id], gradients)
                                            : std::vector<Value>();
    Backward b{forward, id, &primals, gradients[id], 0, of_parts};
    for (const NodeId operand : node.operands) {
      if (wanted[operand]) gradients[operand] = add_gradient(b, gradients[operand]);
      if (node.op == Op::kCat) b.start = b.start + b.operand_type(b.position).shape[node.dim()];
      ++b.position;
    }
  }
}

}  // namespace

Value GraphPrimals::operand(NodeId node, int position) {
  return builder_.value(builder_[node].operands[position]);
}

Value GraphPrimals::result(NodeId node, int number) {
  if (!gives_tuple(builder_[node].op)) return builder_.value(node);
  return builder_.add({.op = Op::kResult, .operands = {node}, .result = {number}});
}

void check_has_derivative(const Node& node) {
  WEFT_CHECK(find_derivative(node.op) != nullptr, "{}: the op has no derivative in a graph",
             node.op);
}

Value add_gradient(const Backward& b, Value so_far) {
  if (const Value sum = so_far ? add_gradient_of_part(b, so_far) : Value{}) return sum;
  const Value part = operand_gradient(b);
  if (!part) return so_far;
  return so_far ? so_far + part : part;
}

Graph pull_back(const Graph& graph, std::span<const NodeId> by) {
  GraphBuilder builder(graph.symbols);
  for (const Node& node : graph.nodes) builder.add(node);
  std::vector<Value> gradients(graph.nodes.size());
  for (const NodeId output : graph.outputs) {
    const Value seed = builder.source(Op::kInput, graph[output].type);
    gradients[output] = gradients[output] ? gradients[output] + seed : seed;
  }
  std::vector<bool> wanted(graph.nodes.size());
  for (const NodeId id : by) wanted[id] = true;
  backpropagate(graph.nodes, builder, gradients, wanted);
  std::vector<NodeId> outputs(by.begin(), by.end());
  for (NodeId& id : outputs)
    id = (gradients[id] ? gradients[id] : builder.constant(graph[id].type, 0)).id;
  return builder.finish(std::move(outputs));
}

Graph differentiate(const Graph& graph) {
  WEFT_CHECK(!graph.outputs.empty() && isFloatingType(graph[graph.outputs[0]].type.dtype),
             "differentiate: the graph's first output must be floating-point");
  GraphBuilder builder(graph.symbols);
  std::vector<bool> wanted;
  for (const Node& node : graph.nodes) {
    builder.add(node);
    wanted.push_back(node.op == Op::kInput && isFloatingType(node.type.dtype));
  }
  std::vector<Value> gradients(graph.nodes.size());
  gradients[graph.outputs[0]] = builder.constant(graph[graph.outputs[0]].type, 1);
  backpropagate(graph.nodes, builder, gradients, wanted);
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!wanted[id]) continue;
    outputs.push_back((gradients[id] ? gradients[id] : builder.constant(graph[id].type, 0)).id);
  }
  return builder.finish(std::move(outputs));
}

}  // namespace weft
