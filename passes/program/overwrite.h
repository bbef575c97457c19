#pragma once
#include "ir/program/program.h"

namespace weft {

/// Whether a step computes the same if buffer `written` is given the memory of buffer `read`: each
/// element is loaded only by the iteration that overwrites it and not after that, or by none.
/// The two buffers must have elements of one width.
bool can_overwrite(const Step& step, int read, int written);

}  // namespace weft
