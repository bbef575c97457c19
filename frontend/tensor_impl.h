// What a `Tensor` is inside, and the ways between tensors and the values that ops compute on.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>

#include "frontend/autograd/history.h"
#include "runtime/storage.h"
#include "weft/tensor.h"

namespace weft {
namespace detail {

struct TensorImpl {
  TensorImpl(Ref<Storage> storage, Layout layout)
      : storage(std::move(storage)), layout(std::move(layout)), dtype(this->storage->dtype()) {}

  Ref<Storage> storage;
  Layout layout;
  ScalarType dtype;

  /// Of the elements in row-major order. A view's may be stale; use `history_of`.
  HistoryRef history;
  Tensor grad;
  /// For a view, the tensor that it was first taken from. A write through any view changes the
  /// base's history and counts up its `revision`; a view whose own is behind derives its history
  /// anew.
  std::shared_ptr<TensorImpl> base;
  uint64_t revision = 0;
  bool viewed_without_grad = false;
};

struct TensorAccess {
  /// Throws if the tensor is undefined.
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& tensor);
  static Tensor make(Ref<Storage> storage, Layout layout);
};

}  // namespace detail

using detail::TensorImpl;

inline TensorImpl& impl_of(const Tensor& tensor) { return *detail::TensorAccess::pointer(tensor); }
inline const Layout& layout_of(const Tensor& tensor) { return impl_of(tensor).layout; }
/// In-place methods are const, as in libtorch, yet return the handle for chaining.
inline Tensor& chain(const Tensor& self) { return const_cast<Tensor&>(self); }

const HistoryRef& history_of(TensorImpl& tensor);

/// The tensor's elements as they are now.
Variable read(const Tensor& tensor);

/// A new tensor with the elements of `result`, laid out as `dense`. Unless that is contiguous, the
/// two have the same sizes.
Tensor make_tensor(Variable result, Layout dense);
Tensor make_tensor(Variable result);

/// A view of `source`. `window` is what it shows of the source's elements in row-major order; it is
/// asked for only if gradients are tracked.
Tensor make_view(const Tensor& source, Layout layout, absl::FunctionRef<Layout()> window);

/// The layout of a copy: the tensor's own order of dims, without gaps.
Layout preserved_layout(const Layout& layout);

}  // namespace weft
