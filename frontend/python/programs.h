#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// What weft/export.py and weft/torch_backend.py are made of.
void add_programs(nb::module_& module);

}  // namespace weft::python
