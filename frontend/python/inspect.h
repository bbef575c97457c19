#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// Adds `NameScope` and `Profiler`, and has source lines come from Python's frames.
void add_inspection(nb::module_& module);

}  // namespace weft::python
