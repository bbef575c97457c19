#include "passes/transforms/differentiate.h"

#include <algorithm>

#include <map>
#include "passes/transforms/layout_rules.h"
#include "support/check.h"

namespace weft {
namespace {

// The forward graph is a prefix of the graph being built, so its nodes keep their numbers.
class GraphPrimals final : public Primals {
 public:
  explicit GraphPrimals(GraphBuilder& builder) : builder_(builder) {}
  Value operand(NodeId node, int position) override {
    return builder_.value(builder_[node].operands[position]);
  }
  Value result(NodeId node, int number) override {
    if (!gives_tuple(builder_[node].op)) return builder_.value(node);
    return builder_.add({.op = Op::kResult, .operands = {node}, .result = {number}});
  }

 private:
  GraphBuilder& builder_;
};

Value add_gradient(const Backward& b, Value so_far) {
  if (so_far && b.node().op == Op::kView) {
    if (const Value sum = add_slice_gradient(b, so_far)) return sum;
  }
  const Value part = operand_gradient(b);
  if (!part) return so_far;
  return so_far ? so_far + part : part;
}

void add_to_part(std::vector<Value>& parts, size_t number, Value grad) {
  parts.resize(std::max(parts.size(), number + 1));
  parts[number] = parts[number] ? parts[number] + grad : grad;
}

}  // namespace

std::vector<Value> backpropagate(std::span<const Node> forward, Primals& primals,
                                 std::vector<Value> gradients, std::vector<bool> wanted,
                                 const GradientVisitor& visit) {
  const auto count = static_cast<NodeId>(forward.size());
  for (NodeId id = 0; id < count; ++id) {
    const Node& node = forward[id];
    if (isFloatingType(node.type.dtype) && find_derivative(node.op) != nullptr &&
        std::ranges::any_of(node.operands, [&](NodeId operand) { return wanted[operand]; })) {
      wanted[id] = true;
    }
  }
  std::map<NodeId, std::vector<Value>> of_tuples;
  for (NodeId id = count - 1; id >= 0; --id) {
    if (!gradients[id] || !wanted[id]) continue;
    gradients[id] = visit(id, gradients[id]);
    const Node& node = forward[id];
    if (node.op == Op::kResult) {
      add_to_part(of_tuples[node.operands[0]], node.result.value, gradients[id]);
      // The walk stops at a tuple once any of its parts has a gradient.
      gradients[node.operands[0]] = gradients[id];
      continue;
    }
    const auto of_parts = gives_tuple(node.op) ? of_tuples[id] : std::span<const Value>();
    for (int position = 0; position < std::ssize(node.operands); ++position) {
      const NodeId operand = node.operands[position];
      if (!wanted[operand]) continue;
      gradients[operand] = add_gradient({forward, id, &primals, gradients[id], position, of_parts},
                                        gradients[operand]);
    }
  }
  return gradients;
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
  std::vector<Value> seeds(graph.nodes.size());
  seeds[graph.outputs[0]] = builder.constant(graph[graph.outputs[0]].type, 1);
  GraphPrimals primals(builder);
  const std::vector<Value> gradients =
      backpropagate(graph.nodes, primals, std::move(seeds), wanted, [&](NodeId id, Value grad) {
        builder.set_provenance({.origin = of_gradient(graph[id].provenance.origin)});
        return grad;
      });
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!wanted[id]) continue;
    outputs.push_back((gradients[id] ? gradients[id] : builder.constant(graph[id].type, 0)).id);
  }
  return builder.finish(std::move(outputs));
}

}  // namespace weft
