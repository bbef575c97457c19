// The JSON that says what lies around a checkpoint's tensors. docs/files.md describes it, and
// weft/_structure.py turns it into Python's objects.
#pragma once
#include "frontend/io/formats.h"
#include "frontend/io/pytorch/pickle.h"

namespace weft::io {

inline constexpr int kNewestStructure = 2;
/// The name of a tensor that is saved by itself, and the structure that says so.
inline constexpr const char* kLoneName = "tensor";
inline constexpr const char* kLoneStructure = R"({"version":1,"root":{"tensor":"tensor"}})";

/// Names each tensor by its path, and writes the structure of the rest.
Loaded flatten(const Pickled& root);

/// If the structure is just one tensor or a map of tensors by name, puts it as the public API does:
/// `kLoneStructure`, or none. That drops Python's classes and attributes.
TensorFile simplified(TensorFile contents);

/// A JSON string. Throws unless the text is UTF-8.
std::string json_string(std::string_view text);

}  // namespace weft::io
