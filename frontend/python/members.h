// How `module.weight` finds what a module has registered.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// `Module.__getattr__`, which looks a name up in `_parameters`, `_buffers` and `_modules`. Every
/// layer's call goes through it a few times, so it runs no Python code.
nb::object make_member_lookup();

}  // namespace weft::python
