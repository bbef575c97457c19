#pragma once
#include "weft/tensor.h"

namespace weft {

struct GradOptions {
  bool retain_graph = false, create_graph = false, allow_unused = false;
  /// No history from before it is looked at.
  uint64_t epoch = 0;
};

/// What `autograd::grad` does.
std::vector<Tensor> gradients_by(TensorList outputs, TensorList inputs, TensorList grad_outputs,
                                 const GradOptions& options);

}  // namespace weft
