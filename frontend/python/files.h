// A `TensorFile` as Python's dictionaries. weft/_files.py builds `save` and `load` on these.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// As UTF-8, or as the bytes that Python could not decode.
std::string text_in(nb::handle object);
std::string path_in(nb::handle object);

nb::object load_parts(nb::handle path);
void save_parts(nb::handle path, nb::handle tensors, nb::handle metadata,
                std::string_view structure, bool compress);

}  // namespace weft::python
