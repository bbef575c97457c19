#pragma once
#include <weft/weft.h>

#include <string>

namespace examples {

/// `weft::dump` before and after fusion, cut down to how often each op occurs in each kernel.
std::string summarise_fusion(weft::TensorList tensors);

}  // namespace examples
