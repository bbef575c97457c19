// A `TensorFile` as Python's dictionaries. weft/_files.py builds `save` and `load` on these.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// As UTF-8, or as the bytes that Python could not decode.
std::string text_in(nb::handle object);
std::string path_in(nb::handle object);
/// What is not UTF-8 keeps its bytes, as a file's name does in Python.
nb::object text_of(const std::string& text);

/// The tensors, the structure, and where the data ends if the format tells. Unless `place` is None,
/// it gets each storage's elements and the name of the device that they were saved from, and gives
/// the elements to use.
nb::object load_parts(nb::handle path, bool mmap, bool may_continue, nb::handle place);
nb::object load_metadata(nb::handle path);
void save_parts(nb::handle path, nb::handle tensors, nb::handle metadata,
                std::string_view structure, std::optional<std::string_view> format, bool compress);

}  // namespace weft::python
