// The errors whose Python classes are weft's own. Each is also a `RuntimeError`.
#pragma once
#include "weft/linalg_error.h"
#include "weft/serialize.h"

namespace weft::python {

/// As the `OSError` for its code, such as `FileNotFoundError`.
void raise_in_python(const FileError& error) noexcept;
void raise_in_python(const LinAlgError& error) noexcept;

}  // namespace weft::python
