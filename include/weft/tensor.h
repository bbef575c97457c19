#pragma once
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "weft/accessor.h"
#include "weft/array_ref.h"
#include "weft/error.h"
#include "weft/generator.h"
#include "weft/scalar.h"
#include "weft/tensor_options.h"

namespace weft::detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace weft::detail

#pragma GCC visibility push(default)
namespace weft {

namespace autograd {
class Node;
}
namespace indexing {
class TensorIndex;
}
class Storage;
using TensorList = ArrayRef<Tensor>;

/// A handle to an n-dimensional array, with PyTorch's semantics and libtorch's spelling. Copies of
/// a handle are the same tensor, and `const` applies to the handle, not to the elements.
///
/// An op checks its arguments at the call, throwing `Error`, and records what to compute. The work
/// is done when a value is read. A negative dim counts from the end.
class Tensor {
 public:
  /// An undefined tensor: only `defined()`, printing and assignment work on it.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// Assigning to a temporary, as in `x[0] = 1`, writes its elements.
  // NOLINTBEGIN(readability-make-member-function-const, bugprone-unhandled-self-assignment)
  Tensor& operator=(const Tensor& source) && { return copy_(source); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }
  // NOLINTEND(readability-make-member-function-const, bugprone-unhandled-self-assignment)

  // Attributes. None of these computes anything.
  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const;
  int64_t dim() const { return static_cast<int64_t>(sizes().size()); }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return itemsize() * static_cast<size_t>(numel()); }
  ScalarType scalar_type() const;
  ScalarType dtype() const { return scalar_type(); }
  int64_t element_size() const { return static_cast<int64_t>(elementSize(scalar_type())); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }
  bool is_quantized() const { return isQIntType(scalar_type()); }
  LayoutKind layout() const;
  bool is_sparse() const { return layout() == kSparse; }
  bool is_sparse_csr() const { return layout() == kSparseCsr; }
  /// How many dims a sparse tensor's indices span, how many each of its values does, and how many
  /// values it lists.
  int64_t sparse_dim() const;
  int64_t dense_dim() const { return dim() - sparse_dim(); }
  int64_t _nnz() const;
  Device device() const;
  bool is_cpu() const { return device().is_cpu(); }
  bool is_cuda() const { return device().is_cuda(); }
  int get_device() const { return device().index(); }
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  /// The format that the strides come closest to.
  MemoryFormat suggest_memory_format() const;
  Storage storage() const;
  bool is_alias_of(const Tensor& other) const;
  /// Of a quantised tensor: an element stands for `(code - zero_point) * scale`.
  double q_scale() const;
  int64_t q_zero_point() const;
  Tensor q_per_channel_scales() const;
  Tensor q_per_channel_zero_points() const;
  int64_t q_per_channel_axis() const;
  /// How many bits each code of a packed weight has (`quantize_weight`); 0 for any other tensor.
  int64_t packed_bits() const;
  /// Whether reading it would run nothing.
  bool is_evaluated() const;

  // Reading. These evaluate the tensor.
  Scalar item() const;
  /// Throws if the number does not fit in `T`.
  template <typename T>
  T item() const {
    return item().to<T>();
  }
  /// A copy of the elements in row-major order, converted to `T`. A floating-point `T` gets them as
  /// `to` would give them, and any other as `item<T>` would.
  template <typename T>
  std::vector<T> to_vector() const {
    std::vector<T> values;
    values.reserve(static_cast<size_t>(numel()));
    for_each_element([&](const Scalar& element) {
      if constexpr (std::floating_point<T>) {
        values.push_back(element.cast<T>());
      } else {
        values.push_back(element.to<T>());
      }
    });
    return values;
  }
  /// The first element, to read only. Valid until the next write to the tensor or any alias. On a
  /// GPU it is a device address, whose contents are ready in the order of the default stream.
  const void* const_data_ptr() const;
  template <typename T>
  const T* const_data_ptr() const {
    expect_element<T>();
    return static_cast<const T*>(const_data_ptr());
  }
  /// The first element, at an address that stays fixed. The memory is from now on shared with the
  /// caller, which costs a copy at each op that reads it; prefer `const_data_ptr` to only read.
  void* data_ptr() const;
  template <typename T>
  T* data_ptr() const {
    expect_element<T>();
    return static_cast<T*>(data_ptr());
  }
  /// Says that your own work on that stream may read the memory until the tensor dies.
  void record_stream(const cuda::CUDAStream& stream) const;
  /// Over `const_data_ptr` if `T` is const, and otherwise over `data_ptr`.
  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() const& {
    expect_accessible(N);
    if constexpr (std::is_const_v<T>) {
      return {const_data_ptr<T>(), sizes().data(), strides().data()};
    } else {
      return {data_ptr<T>(), sizes().data(), strides().data()};
    }
  }
  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() && = delete;

  // Autograd.
  bool requires_grad() const;
  Tensor& requires_grad_(bool requires_grad = true) const;
  Tensor& set_requires_grad(bool requires_grad) const { return requires_grad_(requires_grad); }
  bool is_leaf() const;
  const Tensor& grad() const;
  Tensor& mutable_grad() const;
  /// Adds the gradient of this tensor to `grad()` of each leaf that it depends on, or of `inputs`.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                bool create_graph = false, TensorList inputs = {}) const;
  /// What computed this tensor; null for a leaf.
  std::shared_ptr<autograd::Node> grad_fn() const;
  /// The same memory, outside autograd.
  Tensor data() const { return detach(); }
  /// Makes this tensor show `other`'s memory, unseen by autograd.
  void set_data(const Tensor& other) const;
  /// Has `backward` fill in `grad()` although this is not a leaf.
  void retain_grad() const;
  /// Calls `hook` with this tensor's gradient in each backward pass. If it returns a defined
  /// tensor, that replaces the gradient. The result is the hook's number, for `remove_hook`.
  template <typename Hook>
  unsigned register_hook(Hook hook) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Hook, Tensor>>) {
      return add_hook([hook](const Tensor& grad) mutable { return hook(grad), Tensor(); });
    } else {
      return add_hook(std::move(hook));
    }
  }
  void remove_hook(unsigned number) const;

  // Subscripts; see weft/indexing.h. Without a tensor among the indices, the result is a view.
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Operand& value) const;
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices,
                     const Operand& value) const;
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices,
                     const Tensor& values) const {
    return index_put_(indices, Operand(values));
  }
  Tensor operator[](int64_t position) const { return select(0, position); }
  Tensor operator[](const Tensor& positions) const;

  // The ops. docs/ops.md lists them by family.
#include "weft/generated/methods.inc"

  Tensor to(const std::same_as<TensorOptions> auto& options, bool non_blocking = false,
            bool copy = false, std::optional<MemoryFormat> memory_format = {}) const {
    if (options.requires_grad())
      throw Error("to: cannot set requires_grad. Call requires_grad_() after.");
    return to(options.device_opt(), options.dtype_opt(), non_blocking, copy, memory_format);
  }
  Tensor to(Device device, std::same_as<bool> auto non_blocking, bool copy = false) const {
    return to(device, std::nullopt, non_blocking, copy);
  }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  // Only a true bool means `unbiased` or `stable`; a number is a dim.
  Tensor var(std::same_as<bool> auto unbiased) const { return var(std::nullopt, unbiased); }
  Tensor std(std::same_as<bool> auto unbiased) const { return std(std::nullopt, unbiased); }
  template <std::integral Dim = int64_t>
    requires(!std::same_as<Dim, bool>)
  Tensor argsort(std::same_as<bool> auto stable, Dim dim = -1) const {
    return argsort(stable, dim, false);
  }
  // A literal 0 is a number, although it converts to text too.
  Tensor norm(std::integral auto p, OptionalIntArrayRef dim = {}, bool keepdim = false,
              std::optional<ScalarType> dtype = {}) const {
    return norm(Scalar(p), dim, keepdim, dtype);
  }

  Tensor& operator+=(const Operand& other) const { return add_(other); }
  Tensor& operator-=(const Operand& other) const { return sub_(other); }
  Tensor& operator*=(const Operand& other) const { return mul_(other); }
  Tensor& operator/=(const Operand& other) const { return div_(other); }
  Tensor& operator%=(const Operand& other) const { return remainder_(other); }
  Tensor& operator&=(const Operand& other) const { return bitwise_and_(other); }
  Tensor& operator|=(const Operand& other) const { return bitwise_or_(other); }
  Tensor& operator^=(const Operand& other) const { return bitwise_xor_(other); }

 private:
  friend struct detail::TensorAccess;
  template <typename T>
  void expect_element() const {
    static_assert(std::is_convertible_v<T, std::complex<double>> ||
                  std::is_convertible_v<T, float>);
    expect_dtype(scalar_type_of<std::remove_const_t<T>>());
  }
  void expect_dtype(ScalarType dtype) const;
  void expect_accessible(size_t rank) const;
  void for_each_element(const std::function<void(const Scalar&)>& visit) const;
  unsigned add_hook(std::function<Tensor(const Tensor&)> hook) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// The memory that a tensor and its views share.
class Storage {
 public:
  size_t nbytes() const;
  /// As `Tensor::data_ptr`, but for the storage's first element.
  void* mutable_data() const;
  const void* data() const;
  bool is_alias_of(const Storage& other) const { return owner_.is_alias_of(other.owner_); }

 private:
  friend class Tensor;
  explicit Storage(Tensor owner) : owner_(std::move(owner)) {}
  Tensor owner_;
};

/// Prints as PyTorch does in Python, abridging long tensors.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
/// Prints the number as the stream would, and a bool as a word.
std::ostream& operator<<(std::ostream& out, const Scalar& number);

}  // namespace weft
#pragma GCC visibility pop
