// Two rewrites that only a GPU needs. Both run after `remove_copies`.
#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Copies each operand of a matmul, or of attention, that cuBLASLt cannot read where it lies.
[[nodiscard]] Graph copy_strided_operands(const Graph& graph);

/// Whether one thread makes all the writes of a plain scatter's line, in order.
bool is_short_scatter(const Size& length);

/// Has each write of a longer plain scatter carry the value of the last write to its place. The
/// writes may then happen in any order, and the last still wins.
[[nodiscard]] Graph settle_scatters(const Graph& graph);

}  // namespace weft
