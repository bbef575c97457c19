#pragma once
#include "ir/program.h"

namespace weft {

/// Joins steps that no one loop nest can hold, but that can take turns on a few rows at a time; see
/// `Chain`. So attention's scores never reach memory, nor does what a layer norm's backward pass
/// sums down columns. A matmul that joins no such chain takes an element-wise reader as its
/// epilogue. Steps move up to be next to their chain, and compute what they did before. Runs before
/// memory planning.
[[nodiscard]] Program chain_steps(Program program);

}  // namespace weft
