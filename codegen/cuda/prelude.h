#pragma once
#include <string>

namespace weft::cuda {

/// The device functions that generated kernels call. It includes no header.
const std::string& prelude();

}  // namespace weft::cuda
