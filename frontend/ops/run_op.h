// What all public ops have in common. One that another calls is merely a part of that one.
#pragma once
#include <absl/functional/function_ref.h>

#include <initializer_list>

#include "weft/tensor.h"

namespace weft {

/// The tensors, if any, in one of an op's arguments.
struct Given {
  Given(const Tensor& tensor) : first(&tensor), count(1) {}
  Given(const Operand& operand) : first(operand.tensor()), count(first != nullptr ? 1 : 0) {}
  Given(const std::optional<Tensor>& tensor)
      : first(tensor ? &*tensor : nullptr), count(tensor ? 1 : 0) {}
  Given(const std::optional<Operand>& operand) : Given(operand ? *operand : Operand(0)) {}
  Given(TensorList tensors) : first(tensors.data()), count(tensors.size()) {}

  const Tensor* first;
  size_t count;
};
using Givens = std::initializer_list<Given>;

/// Runs `compute` as the op `name`, which must be static. Errors and the result's history get that
/// name, and the result is evaluated if the mode says so or a cut is due. It runs on the device of
/// `placed`, which must have only one; as in PyTorch, a 0-d tensor on the CPU goes with any.
template <typename Result>
Result run_op(const char* name, Givens placed, absl::FunctionRef<Result()> compute);

/// The in-place form of an op: writes what `compute` gives into `self`, with PyTorch's checks.
/// `others` are the op's other operands.
Tensor& run_in_place(const char* name, Givens placed, const Tensor& self,
                     std::initializer_list<Operand> others, absl::FunctionRef<Tensor()> compute);

/// The name of the op that the user called.
const char* current_op();

}  // namespace weft
