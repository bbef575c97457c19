#pragma once
#include "ir/kernel.h"

namespace weft {

/// Splits loops until their indices need no division. A kernel starts with as few loops as its
/// space has; reading a broadcast or a transpose then leaves `i / 768` and `i % 768` in an index,
/// and writing `i` as `768*row + column` removes both. So a kernel has just the loops that its
/// layouts need. A division stays only where sizes do not divide one another.
[[nodiscard]] Kernel split_loops(Kernel kernel);

}  // namespace weft
