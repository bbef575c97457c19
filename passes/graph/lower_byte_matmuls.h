#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Gives an int32 matmul of int8 values to the routine `byte_matmul`, with its second operand in
/// panels that are `packed`. A product with a vector is left to become a fused sum.
[[nodiscard]] Graph lower_byte_matmuls(const Graph& graph);

}  // namespace weft
