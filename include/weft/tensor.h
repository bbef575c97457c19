#pragma once
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "weft/array_ref.h"
#include "weft/op_lists.h"
#include "weft/scalar.h"
#include "weft/tensor_options.h"

namespace weft {

namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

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
  Tensor& operator=(const Tensor& source) && { return copy_(source); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }

  // Attributes. None of these computes anything.
  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const;
  int64_t dim() const { return static_cast<int64_t>(sizes().size()); }
  int64_t numel() const;
  ScalarType scalar_type() const;
  ScalarType dtype() const { return scalar_type(); }
  int64_t element_size() const { return static_cast<int64_t>(elementSize(scalar_type())); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  Device device() const;
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }
  bool is_contiguous() const;
  /// Whether reading it would run nothing.
  bool is_evaluated() const;

  // Reading. These evaluate the tensor.
  Scalar item() const;
  template <typename T>
  T item() const {
    return item().to<T>();
  }
  /// A copy of the elements in row-major order, converted to `T`.
  template <typename T>
  std::vector<T> to_vector() const {
    using Stored = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    std::vector<Stored> values(static_cast<size_t>(numel()));
    copy_to(values.data(), std::is_same_v<T, bool> ? kBool : scalar_type_of<Stored>(),
            scalar_type_of<Stored>());
    return {values.begin(), values.end()};
  }
  /// The first element, to read only. Valid until the next write to the tensor or any alias.
  const void* const_data_ptr() const;
  template <typename T>
  const T* const_data_ptr() const {
    expect_dtype("const_data_ptr", scalar_type_of<std::remove_const_t<T>>());
    return static_cast<const T*>(const_data_ptr());
  }
  /// The first element, at an address that stays fixed. The memory is from now on shared with the
  /// caller, which costs a copy at each op that reads it; prefer `const_data_ptr` to only read.
  void* data_ptr() const;
  template <typename T>
  T* data_ptr() const {
    expect_dtype("data_ptr", scalar_type_of<std::remove_const_t<T>>());
    return static_cast<T*>(data_ptr());
  }

  // Autograd.
  bool requires_grad() const;
  Tensor& requires_grad_(bool requires_grad = true) const;
  Tensor& set_requires_grad(bool requires_grad) const { return requires_grad_(requires_grad); }
  bool is_leaf() const;
  const Tensor& grad() const;
  Tensor& mutable_grad() const;
  /// Adds the gradient of this tensor to `grad()` of each leaf that it depends on.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                bool create_graph = false) const;
  /// The same memory, outside autograd.
  Tensor detach() const;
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

  // Views, which share memory with this tensor.
  Tensor view(IntArrayRef sizes) const;
  Tensor view_as(const Tensor& other) const { return view(other.sizes()); }
  Tensor permute(IntArrayRef dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor expand(IntArrayRef sizes) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.sizes()); }
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor slice(int64_t dim = 0, std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
               int64_t step = 1) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor operator[](int64_t index) const { return select(0, index); }

  // A view, or this very tensor, where that is possible; otherwise a copy.
  Tensor reshape(IntArrayRef sizes) const;
  Tensor reshape_as(const Tensor& other) const { return reshape(other.sizes()); }
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor contiguous() const;
  Tensor to(const TensorOptions& options) const;
  Tensor type_as(const Tensor& other) const { return to(other.scalar_type()); }

  // Copies and writes.
  Tensor clone() const;
  Tensor& copy_(const Tensor& source) const;
  Tensor& fill_(const Scalar& value) const;
  Tensor& zero_() const { return fill_(0); }
  Tensor& uniform_(double from = 0, double to = 1) const;
  Tensor& normal_(double mean = 0, double std = 1) const;

  // Element-wise ops, which broadcast.
#define WEFT_DETAIL_DECLARE(name) \
  Tensor name() const;            \
  Tensor& name##_() const;
  WEFT_DETAIL_UNARY_OPS(WEFT_DETAIL_DECLARE)
#undef WEFT_DETAIL_DECLARE
#define WEFT_DETAIL_DECLARE(name)             \
  Tensor name(const Tensor& other) const;     \
  Tensor name(const Scalar& other) const;     \
  Tensor& name##_(const Tensor& other) const; \
  Tensor& name##_(const Scalar& other) const;
  WEFT_DETAIL_BINARY_OPS(WEFT_DETAIL_DECLARE)
#undef WEFT_DETAIL_DECLARE
  Tensor add(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor add(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor& add_(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor& add_(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor sub(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor sub(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor& sub_(const Tensor& other, const Scalar& alpha = 1) const;
  Tensor& sub_(const Scalar& other, const Scalar& alpha = 1) const;
  Tensor maximum(const Tensor& other) const;
  Tensor minimum(const Tensor& other) const;
  Tensor addcmul(const Tensor& a, const Tensor& b, const Scalar& value = 1) const;
  Tensor& addcmul_(const Tensor& a, const Tensor& b, const Scalar& value = 1) const;
  Tensor addcdiv(const Tensor& a, const Tensor& b, const Scalar& value = 1) const;
  Tensor& addcdiv_(const Tensor& a, const Tensor& b, const Scalar& value = 1) const;
  Tensor clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max = {}) const;
  Tensor& clamp_(const std::optional<Scalar>& min, const std::optional<Scalar>& max = {}) const;
  Tensor masked_fill(const Tensor& mask, const Scalar& value) const;
  Tensor& masked_fill_(const Tensor& mask, const Scalar& value) const;
  Tensor isnan() const;
  Tensor isinf() const;
  Tensor isfinite() const;

  Tensor& operator+=(const Tensor& other) const { return add_(other); }
  Tensor& operator+=(const Scalar& other) const { return add_(other); }
  Tensor& operator-=(const Tensor& other) const { return sub_(other); }
  Tensor& operator-=(const Scalar& other) const { return sub_(other); }
  Tensor& operator*=(const Tensor& other) const { return mul_(other); }
  Tensor& operator*=(const Scalar& other) const { return mul_(other); }
  Tensor& operator/=(const Tensor& other) const { return div_(other); }
  Tensor& operator/=(const Scalar& other) const { return div_(other); }

  // Reductions. An empty list of dims means all of them.
  Tensor sum(std::optional<ScalarType> dtype = {}) const { return sum({}, false, dtype); }
  Tensor sum(IntArrayRef dims, bool keepdim = false, std::optional<ScalarType> dtype = {}) const;
  Tensor mean(std::optional<ScalarType> dtype = {}) const { return mean({}, false, dtype); }
  Tensor mean(IntArrayRef dims, bool keepdim = false, std::optional<ScalarType> dtype = {}) const;
  Tensor prod(std::optional<ScalarType> dtype = {}) const;
  Tensor prod(int64_t dim, bool keepdim = false, std::optional<ScalarType> dtype = {}) const;
  Tensor amax(IntArrayRef dims = {}, bool keepdim = false) const;
  Tensor amin(IntArrayRef dims = {}, bool keepdim = false) const;
  Tensor max() const;
  Tensor min() const;
  /// The values, and the first position of each.
  std::tuple<Tensor, Tensor> max(int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> min(int64_t dim, bool keepdim = false) const;
  Tensor argmax(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor any() const;
  Tensor any(int64_t dim, bool keepdim = false) const;
  Tensor all() const;
  Tensor all(int64_t dim, bool keepdim = false) const;
  Tensor var(IntArrayRef dims, bool unbiased = true, bool keepdim = false) const;
  Tensor std(IntArrayRef dims, bool unbiased = true, bool keepdim = false) const;
  // Only a true bool means `unbiased`; a number is a dim.
  Tensor var() const { return var(IntArrayRef()); }
  Tensor var(std::same_as<bool> auto unbiased) const { return var(IntArrayRef(), unbiased); }
  Tensor std() const { return std(IntArrayRef()); }
  Tensor std(std::same_as<bool> auto unbiased) const { return std(IntArrayRef(), unbiased); }
  Tensor logsumexp(IntArrayRef dims, bool keepdim = false) const;
  Tensor softmax(int64_t dim, std::optional<ScalarType> dtype = {}) const;
  Tensor log_softmax(int64_t dim, std::optional<ScalarType> dtype = {}) const;
  /// These two read their result.
  bool equal(const Tensor& other) const;
  bool allclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false) const;

  // Indexing by a tensor. An index out of range is reported when a value that depends on it is
  // read.
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;

  // Matrix products.
  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;

 private:
  friend struct detail::TensorAccess;
  void expect_dtype(const char* caller, ScalarType dtype) const;
  /// Writes the elements as `dtype`, converting them by way of `through`.
  void copy_to(void* destination, ScalarType through, ScalarType dtype) const;
  unsigned add_hook(std::function<Tensor(const Tensor&)> hook) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

using TensorList = ArrayRef<Tensor>;

/// Prints as PyTorch does in Python, abridging long tensors.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
