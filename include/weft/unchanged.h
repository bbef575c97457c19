// Memory of the host's that weft may read in place. These are weft's own additions to libtorch's
// API.
#pragma once
#include <vector>

#include "weft/factories.h"

#pragma GCC visibility push(default)
namespace weft {

namespace detail {
Tensor unchanging(Tensor shared, bool keeps_memory = false);
}

/// Given a pointer to const, `from_blob` makes a read-only tensor over memory that does not change
/// while the tensor lives. Ops on it are as lazy as on a private tensor, and copy nothing. A result
/// that is still pending when it dies gets a copy; or else the `deleter`, if there is one, waits
/// for that result.
template <typename Element>
  requires std::is_const_v<Element>
Tensor from_blob(Element* data, IntArrayRef sizes, const TensorOptions& options = {}) {
  return detail::unchanging(
      from_blob(const_cast<std::remove_const_t<Element>*>(data), sizes, options));
}
template <typename Element>
  requires std::is_const_v<Element>
Tensor from_blob(Element* data, IntArrayRef sizes, IntArrayRef strides,
                 const TensorOptions& options = {}) {
  return detail::unchanging(
      from_blob(const_cast<std::remove_const_t<Element>*>(data), sizes, strides, options));
}
template <typename Element>
  requires std::is_const_v<Element>
Tensor from_blob(Element* data, IntArrayRef sizes, IntArrayRef strides,
                 const std::function<void(void*)>& deleter, const TensorOptions& options = {}) {
  return detail::unchanging(
      from_blob(const_cast<std::remove_const_t<Element>*>(data), sizes, strides, deleter, options),
      deleter != nullptr);
}

/// Promises, for a scope, that the memory which these tensors share with the host changes only
/// through ops on them. A result that is still pending at the end, or a gradient's saved value,
/// gets a copy.
class UnchangedGuard {
 public:
  explicit UnchangedGuard(TensorList tensors);
  explicit UnchangedGuard(std::initializer_list<Tensor> tensors)
      : UnchangedGuard(TensorList(tensors)) {}
  ~UnchangedGuard();
  UnchangedGuard(const UnchangedGuard&) = delete;
  UnchangedGuard& operator=(const UnchangedGuard&) = delete;

 private:
  std::vector<Tensor> promised_;
};

}  // namespace weft
#pragma GCC visibility pop
