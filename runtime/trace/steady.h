#pragma once
#include "runtime/trace/walk.h"

namespace weft {

/// Marks the inputs whose packed forms are worth keeping: those that the walk multiplies or
/// convolves by, as several evaluations before it did. Training replaces a weight too often for
/// that. Call once for each evaluation, after `choose_outputs`.
void mark_steady_inputs(Walk& walk);

}  // namespace weft
