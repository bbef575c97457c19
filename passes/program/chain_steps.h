#pragma once
#include "ir/program/program.h"

namespace weft {

/// Tiles several steps together. Attention is three steps, which no one loop nest can hold:
///
///     s = q @ k'          for all rows           for each block of rows, on some thread:
///     p = softmax(s)      for all rows    ->         s = q[block] @ k';  p = softmax(s)
///     y = p @ v           for all rows               y[block] = p @ v
///
/// A row of each result needs only the same row of the one before. So the steps become a `Chain`,
/// and `s` and `p` shrink to one block for each thread, which stays in its cache. A layer norm's
/// backward pass is tiled likewise. A matmul that joins no such chain takes an element-wise reader
/// as its epilogue. Steps move up to be next to their chain, and compute what they did before. Runs
/// before memory planning.
[[nodiscard]] Program chain_steps(Program program);

}  // namespace weft
