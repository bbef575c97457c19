#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Multiplies by the transpose of a `dequantize` that has `rounds_input` in integers. The other
/// operand is rounded to int16, so that one instruction multiplies two codes in each lane.
[[nodiscard]] Graph round_inputs(const Graph& graph);

}  // namespace weft
