// What a `Tensor` is inside, and the ways between tensors and the values that ops compute on.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>

#include "frontend/tensor/memory_format.h"
#include "frontend/tensor/promotion.h"
#include "frontend/tensor/variable.h"
#include "runtime/trace/storage.h"
#include "weft/tensor.h"

namespace weft {

/// The scales and zero points of a tensor that is quantised by channel: float64 and int64 vectors.
struct Channels {
  Tensor scales, zero_points;
  int64_t axis = 0;
};

struct PackedWeight;

struct Quantizer {
  double scale = 1;
  int64_t zero_point = 0;
  /// Null unless it has those instead.
  std::shared_ptr<const Channels> channels;
  /// Of a tensor of floats that is, or once was, a packed weight; see packed_weight.h.
  std::shared_ptr<const PackedWeight> packed;
};

/// Where a sparse tensor's values belong. The tensor's storage, layout and history are those of its
/// values, so autograd needs to know little of it.
struct SparsePattern {
  LayoutKind kind;
  Dims sizes;
  /// int64, with a row for each sparse dim and a column for each value.
  Tensor coordinates;
  /// Whether the coordinates are distinct and in the order that `kind` keeps them.
  bool is_coalesced = false;
  /// For CSR, where each row's values start, and their columns; for CSC, the other way round.
  Tensor starts, others;
};

namespace detail {

struct TensorImpl {
  TensorImpl(Ref<StorageImpl> storage, auto&& layout, ScalarType dtype)
      : storage(std::move(storage)), layout(std::forward<decltype(layout)>(layout)), dtype(dtype) {}

  /// The layout in the storage's own elements, which for a complex tensor are the parts.
  Layout stored_layout() const { return isComplexType(dtype) ? layout_of_parts(layout) : layout; }
  /// How many of this tensor's elements the storage has room for.
  int64_t capacity() const { return storage->numel() / (isComplexType(dtype) ? 2 : 1); }

  Ref<StorageImpl> storage;
  Layout layout;
  ScalarType dtype;
  Quantizer quantizer;
  /// Null unless it is sparse.
  std::shared_ptr<const SparsePattern> pattern;

  /// Of the stored elements in row-major order. A view's may be stale; use `history_of`.
  HistoryRef history;
  Tensor grad;
  /// For a view, the tensor that it was first taken from. A write through any view changes the
  /// base's history and counts up its `revision`; a view whose own is behind derives its history
  /// anew.
  std::shared_ptr<TensorImpl> base;
  uint64_t revision = 0;
  bool viewed_without_grad = false;

  /// The object that stands for this tensor in another language, while there is one.
  void* binding = nullptr;
};

struct TensorAccess {
  /// Throws if the tensor is undefined.
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& tensor) {
    if (!tensor.defined()) refuse_undefined();
    return tensor.impl_;
  }
  static Tensor wrap(std::shared_ptr<TensorImpl> impl) {
    Tensor tensor;
    tensor.impl_ = std::move(impl);
    return tensor;
  }
  [[noreturn]] static void refuse_undefined();
  [[noreturn]] static void refuse_sparse();
};

}  // namespace detail

using detail::TensorImpl;

inline TensorImpl& any_impl_of(const Tensor& tensor) {
  return *detail::TensorAccess::pointer(tensor);
}
/// It refuses a sparse tensor, and so does every op that has no form for one.
inline TensorImpl& impl_of(const Tensor& tensor) {
  TensorImpl& impl = any_impl_of(tensor);
  if (impl.pattern) [[unlikely]]
    detail::TensorAccess::refuse_sparse();
  return impl;
}
bool shows_its_packing(const TensorImpl& impl);
/// Null unless the tensor is a packed weight, or a view of one.
inline const PackedWeight* packing_of(const TensorImpl& impl) {
  return impl.quantizer.packed && shows_its_packing(impl) ? impl.quantizer.packed.get() : nullptr;
}
inline const Layout& layout_of(const Tensor& tensor) { return impl_of(tensor).layout; }
/// In-place methods are const, as in libtorch, yet return the handle for chaining.
inline Tensor& chain(const Tensor& self) { return const_cast<Tensor&>(self); }

const HistoryRef& history_of(TensorImpl& tensor);
/// Throws, naming `op` and the tensor's `role` in it, if there is none.
const HistoryRef& required_history(const char* op, const char* role, const Tensor& tensor);

/// Whether an op on it must have a derivative: it requires grad in grad mode, or has a tangent.
bool has_derivative(const Tensor& tensor);

/// Whether it differs between the examples of a `vmap`.
inline bool is_example(const Tensor& tensor) {
  return any_impl_of(tensor).storage->value()->is_example;
}
/// Its elements in every example, whose dims come first, with no history. An op reads this for a
/// check or for the length of a loop.
Tensor across_examples(const Tensor& tensor);
/// The reverse, for what was made of `across_examples(model)`.
Tensor as_examples_like(const Tensor& model, const Tensor& all);

/// Those of their storages, with all the examples if it is within `vmap`.
std::vector<NodeRef> values_of(TensorList tensors);

/// The tensor's elements as they are now. A quantised tensor is refused. An op that runs on a GPU
/// gets them there.
Variable read(const Tensor& tensor);
/// Likewise, on a device of the caller's choice.
Variable read_on(const Tensor& tensor, Device device, bool non_blocking = false);
/// The tensor itself or, outside autograd, a copy of it that the host can read.
Tensor on_host(const Tensor& tensor);

inline Tensor tensor_over(Ref<StorageImpl> storage, auto&& layout, ScalarType dtype) {
  return detail::TensorAccess::wrap(
      std::allocate_shared<TensorImpl>(BlockAllocator<TensorImpl>(), std::move(storage),
                                       std::forward<decltype(layout)>(layout), dtype));
}

/// A new tensor with the elements of `result`, laid out as `dense`. Unless that is contiguous, the
/// two have the same sizes.
Tensor make_tensor(Variable result, Layout dense);
Tensor make_tensor(Variable result);

/// A tensor over `source`'s storage, of which autograd knows nothing.
Tensor make_alias(const Tensor& source, Layout layout, ScalarType dtype);
/// A tensor over memory that the host owns, and so shares for good.
Tensor make_shared_tensor(BufferRef memory, Layout layout, ScalarType dtype);

/// A view of `source`. `elements` picks the same out of the source's elements; it is called only if
/// gradients are tracked.
Tensor make_view(const Tensor& source, Layout layout, ScalarType dtype,
                 absl::FunctionRef<Variable(const Variable&)> elements);

}  // namespace weft
