#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// The flat forms of `weft.func`, and the scopes of forward mode, recomputation and autocast.
void add_transforms(nb::module_& module);

}  // namespace weft::python
