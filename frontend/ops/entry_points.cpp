// The public functions and methods.
#include "frontend/ops/ops.h"
#include "frontend/ops/run_op.h"

namespace weft {

#include "frontend/ops/generated/entry_points.inc"

}  // namespace weft
