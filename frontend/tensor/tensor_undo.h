// Puts a tensor's changes, other than to its elements, into the thread's journal.
#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

/// Call before the tensor gets another layout or history, and perhaps another storage too.
enum class Replaces : uint8_t { kLayoutOrHistory, kStorage };
void journal_form(const std::shared_ptr<TensorImpl>& tensor,
                  Replaces replaces = Replaces::kLayoutOrHistory);

/// Sets the tensor's gradient, and has the next evaluation compute it.
void assign_gradient(const std::shared_ptr<TensorImpl>& tensor, Tensor gradient);
/// Leaves the tensor with none.
void drop_gradient(const std::shared_ptr<TensorImpl>& tensor);

}  // namespace weft
