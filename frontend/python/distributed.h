#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// The submodule `_core._distributed`, which `weft.distributed` gives PyTorch's arguments.
void add_distributed(nb::module_& core);

}  // namespace weft::python
