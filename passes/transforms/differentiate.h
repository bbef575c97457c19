#pragma once
#include <functional>
#include <span>
#include <vector>

#include "passes/transforms/derivatives.h"

namespace weft {

/// Sees a node's gradient once all its uses are summed, and returns the gradient to go on with.
using GradientVisitor = std::function<Value(NodeId, Value)>;

/// The reverse walk. `gradients` has an entry for each node of `forward`: the seeds going in, and
/// every gradient found coming out. Only paths that lead to a `wanted` node are followed.
/// `forward` must not have had equal nodes merged, since each has a gradient of its own.
[[nodiscard]] std::vector<Value> backpropagate(std::span<const Node> forward, Primals& primals,
                                               std::vector<Value> gradients,
                                               std::vector<bool> wanted,
                                               const GradientVisitor& visit);

/// The graph with more outputs: for each floating-point input, the gradient of the first output's
/// sum.
[[nodiscard]] Graph differentiate(const Graph& graph);

}  // namespace weft
