#pragma once
#include <string>

namespace weft {

/// The linker's hash of the binary that holds weft, in hexadecimal; empty if it wrote none.
std::string build_id();

}  // namespace weft
