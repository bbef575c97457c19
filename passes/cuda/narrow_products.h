#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Lets tensor cores do each product of two 16-bit matrices. A matmul reads halves where both its
/// operands are casts of them, but a gradient's operands are views of such casts:
///
///     matmul(permute(cast(a, f32)), cast(b, f32))  ->  matmul(cast(permute(a), f32), cast(b, f32))
///
/// The sums stay in float32. Runs after `widen_halves`, and before `simplify` merges the views.
[[nodiscard]] Graph narrow_products(const Graph& graph);

}  // namespace weft
