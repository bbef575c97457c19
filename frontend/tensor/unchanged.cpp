#include "weft/unchanged.h"

#include "frontend/tensor/tensor_impl.h"

namespace weft {

Tensor detail::unchanging(Tensor shared, bool keeps_memory) {
  StorageImpl& storage = *impl_of(shared).storage;
  storage.make_read_only();
  if (keeps_memory) storage.mark_memory_kept();
  storage.promise_unchanged();
  return shared;
}

// An alias keeps the storage, even if the tensor is given other data.
UnchangedGuard::UnchangedGuard(TensorList tensors) {
  for (const Tensor& tensor : tensors) {
    if (impl_of(tensor).storage->is_shared())
      promised_.push_back(make_alias(tensor, layout_of(tensor), tensor.scalar_type()));
  }
  for (const Tensor& tensor : promised_) impl_of(tensor).storage->promise_unchanged();
}

UnchangedGuard::~UnchangedGuard() {
  for (const Tensor& tensor : promised_) impl_of(tensor).storage->end_promise();
}

}  // namespace weft
