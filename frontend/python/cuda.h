#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// The submodule `_core._cuda`, which `weft.cuda` builds its streams and events on.
void add_cuda(nb::module_& core);

}  // namespace weft::python
