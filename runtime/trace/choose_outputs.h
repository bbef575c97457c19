#pragma once
#include "runtime/trace/walk.h"

namespace weft {

/// Decides which nodes besides the roots are stored, and which inputs are donated.
///
/// In C++ every temporary of an expression, and every named local, is still alive when the result
/// is read. Storing all that is alive would undo fusion, so a live value stays pending unless it
///  - is costly to compute again,
///  - keeps being computed again, or
///  - would keep alive a buffer, about its own size or larger, that nothing else needs.
void choose_outputs(Walk& walk);

}  // namespace weft
