// The sizes, strides and offsets of a graph.
#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// In the order that `change_sizes` meets them.
Shape sizes_in(Node node);

/// The same graph with symbols of its own, which have these examples. Its guards say for which
/// values no tensor is empty and every view stays within its operand.
Graph with_examples(const Graph& graph, std::vector<int64_t> examples);

}  // namespace weft
