#pragma once
#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "runtime/device/buffer.h"

namespace weft {

/// Runs a graph as written, node by node and element by element: the reference that passes and
/// generated code are tested against. Symbols and scalars take their example values.
std::vector<BufferRef> interpret(const Graph& graph, std::span<const BufferRef> inputs);

}  // namespace weft
