#pragma once
#include "passes/transforms/derivatives.h"

namespace weft {

/// For a graph that is being built with the forward graph at its start.
class GraphPrimals final : public Primals {
 public:
  explicit GraphPrimals(GraphBuilder& builder) : builder_(builder) {}
  Value operand(NodeId node, int position) override;
  Value result(NodeId node, int number) override;

 private:
  GraphBuilder& builder_;
};

/// Throws `Error` for a routine whose derivative is known only to the op that records it.
void check_has_derivative(const Node& node);

/// One step of the reverse walk: `so_far` plus what b's node passes to the operand at `b.position`.
/// Either may be no value. The gradient of a slice or a look-up is added to just that part.
Value add_gradient(const Backward& b, Value so_far);

/// The graph with one more input for the gradient of each output. Its outputs are then the
/// gradients of the nodes `by`.
[[nodiscard]] Graph pull_back(const Graph& graph, std::span<const NodeId> by);

/// The graph with more outputs: for each floating-point input, the gradient of the first output's
/// sum. Its equal nodes must not have been merged, since each has a gradient of its own.
[[nodiscard]] Graph differentiate(const Graph& graph);

}  // namespace weft
