#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// Moves arithmetic on float16 and bfloat16 to float32: `add(a, b)` becomes
/// `cast(add(cast(a), cast(b)))`. Later passes and back ends then only move and convert halves.
/// The rounding casts stay, so fusion changes no bit. Runs first, so that a composite op rounds
/// once.
[[nodiscard]] Graph widen_halves(const Graph& graph);

}  // namespace weft
