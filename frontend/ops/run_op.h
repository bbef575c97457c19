// What all public ops have in common. One that another calls is merely a part of that one.
#pragma once
#include <absl/functional/function_ref.h>

#include <initializer_list>

#include "weft/tensor.h"

namespace weft {

/// Runs `compute` as the op `name`, which must be static. Errors and the result's history get that
/// name, and the result is evaluated if the mode says so or a cut is due.
template <typename Result>
Result run_op(const char* name, absl::FunctionRef<Result()> compute);

/// The in-place form of an op: writes what `compute` gives into `self`, with PyTorch's checks.
/// `others` are the op's other operands.
Tensor& run_in_place(const char* name, const Tensor& self, std::initializer_list<Operand> others,
                     absl::FunctionRef<Tensor()> compute);

/// The name of the op that the user called.
const char* current_op();

}  // namespace weft
