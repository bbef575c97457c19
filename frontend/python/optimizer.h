// What makes a Python optimiser's step happen wholly or not at all.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// Makes the calls as one op, and gives the last one's result. If all of them are compiled code,
/// Python handles no signal between them. Should the op be undone, `undo()` is called, unless it is
/// None.
nb::object call_as_one_op(nb::handle calls, nb::handle undo);

}  // namespace weft::python
