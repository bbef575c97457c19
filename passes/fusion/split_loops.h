#pragma once
#include "ir/kernel/kernel.h"

namespace weft {

/// Splits loops until their indices need no division. A kernel starts with as few loops as its
/// space has; reading a broadcast or a transpose then leaves `i / 768` and `i % 768` in an index,
/// and writing `i` as `768*row + column` removes both. So a kernel has just the loops that its
/// layouts need. A division stays only where sizes do not divide one another.
[[nodiscard]] Kernel split_loops(Kernel kernel);

/// Splits a parallel loop, if need be, so that the first few loops together run `count` times, and
/// says how many those are. Gives nothing, and changes nothing, if no split does that.
std::optional<int> split_off_rows(Kernel& kernel, const Size& count);

}  // namespace weft
