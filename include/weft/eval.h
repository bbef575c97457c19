#pragma once
#include <string>

#include "weft/runtime.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

/// Computes the tensors now, together, into memory with their own strides. It is never needed for a
/// right result. Once all are computed, it throws if an error in the data spoiled one of them.
void eval(TensorList tensors);

/// The text of one stage of what the tensors wait on. It runs nothing.
std::string dump(TensorList tensors, Stage stage = Stage::kGraph);

}  // namespace weft
#pragma GCC visibility pop
