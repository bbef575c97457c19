// A `TensorFile` as Python's dictionaries. weft/_files.py builds `save` and `load` on these.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// A path is bytes.
nb::object load_parts(nb::handle path);
void save_parts(nb::handle path, nb::handle tensors, nb::handle metadata,
                std::string_view structure, bool compress);

}  // namespace weft::python
