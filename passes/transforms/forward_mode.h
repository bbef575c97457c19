// Forward-mode differentiation: each value gets a *tangent*, its rate of change as the inputs move
// along theirs.
//
// No derivative is written twice. An element-wise op's Jacobian is diagonal, so its reverse rule
// serves as it is. A linear op is applied to the tangents. For any other, the reverse rule is a
// linear function of the gradient, and the tangent is that function's transpose.
#pragma once
#include "passes/transforms/derivatives.h"

namespace weft {

/// The tangent of each result of the node `id`, which has a derivative. `tangents` are those of the
/// operands, where no value stands for 0; at least one is given. It reads only those `primals`
/// that the reverse rule would, for the same operands.
std::vector<Value> result_tangents(std::span<const Node> forward, NodeId id, Primals& primals,
                                   std::span<const Value> tangents);

/// The graph with one more input for the tangent of each floating-point input, and one more output
/// for that of each floating-point output.
[[nodiscard]] Graph with_tangents(const Graph& graph);

}  // namespace weft
