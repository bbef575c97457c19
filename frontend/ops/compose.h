// Public ops that are written in terms of other public ops.
#pragma once
#include <absl/functional/function_ref.h>

#include "frontend/ops/broadcast.h"

namespace weft {

/// Runs `compute` as a single op: in eager mode, only its result is evaluated.
Tensor as_one_op(absl::FunctionRef<Tensor()> compute);

/// The in-place form of an op: writes what `compute` gives into `self`, with PyTorch's checks.
/// `others` are the op's other operands.
Tensor& in_place(const char* op, const Tensor& self, Operands others,
                 absl::FunctionRef<Tensor()> compute);

}  // namespace weft
