// The generated parts of routines. Each is one `__global__` function, to follow the prelude.
#pragma once
#include "codegen/cuda/kernel_source.h"

namespace weft::cuda {

/// Turns a block of scores into weights. For the gradient, it also turns the weights' gradients
/// into those of the scores.
std::string attention_source(const Call& call, std::string_view name = kKernelName);

/// See ir/routines/matrix_tasks.h.
std::string matrix_source(ScalarType dtype, bool is_complex, std::string_view name = kKernelName);

}  // namespace weft::cuda
