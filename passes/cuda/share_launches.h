#pragma once
#include "ir/program/program.h"

namespace weft {

/// Lets a GPU run many small kernels in one launch. An optimiser has one or more for each
/// parameter, and each takes less time than launching it:
///
///     g1 = ...;  w1 -= g1;  g2 = ...;  w2 -= g2
///  -> g1 = ...;  g2 = ...;  { w1 -= g1;  w2 -= g2 }
///
/// Small kernels that only others of their kind wait on move to the end. Those that are equally far
/// from the end are independent, and get the same `launch`. Runs before memory planning.
[[nodiscard]] Program share_launches(Program program);

}  // namespace weft
