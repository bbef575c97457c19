// The sizes, strides and offsets of a graph.
#pragma once
#include <absl/functional/function_ref.h>

#include "ir/graph/graph.h"

namespace weft {

/// Replaces each, in the order that `sizes_in` has them.
void change_sizes(Node& node, absl::FunctionRef<Size(const Size&)> change);
Shape sizes_in(Node node);

/// The same graph with symbols of its own, which have these examples. Its guards say for which
/// values no tensor is empty and every view stays within its operand.
Graph with_examples(const Graph& graph, std::vector<int64_t> examples);

}  // namespace weft
