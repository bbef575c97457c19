// Tensors from the caller's data. The other factories are among the ops of weft/functions.h.
#pragma once
#include <functional>
#include <initializer_list>
#include <vector>

#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

/// The argument of `tensor`: a number, a list of numbers, or braces nested evenly.
class TensorData {
 public:
  /// An empty list.
  TensorData() : sizes_{0} {}
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(T value) : values_{Scalar(value)}, type_(Scalar(value).type()) {}
  TensorData(std::initializer_list<TensorData> items);
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(ArrayRef<T> values)
      : sizes_{static_cast<int64_t>(values.size())},
        values_(values.begin(), values.end()),
        type_(Scalar(T{}).type()) {}
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(const std::vector<T>& values) : TensorData(ArrayRef<T>(values)) {}

  /// Elements in row-major order.
  TensorData(std::vector<Scalar> values, IntArrayRef sizes);

 private:
  friend Tensor tensor(const TensorData& data, const TensorOptions& options);
  std::vector<int64_t> sizes_;
  std::vector<Scalar> values_;
  ScalarType type_ = kFloat64;
};

/// A copy of the data. Unless a dtype is given, integers become int64 and floats the default dtype.
Tensor tensor(const TensorData& data, const TensorOptions& options = {});

/// A tensor over the caller's memory, which must outlive it. Ops on it see the memory as it is at
/// their call, and in-place ops write it before they return. `deleter` gets `data` when the last
/// tensor over it is gone. Use `from_blob(...).clone()` for a private copy that stays fully lazy.
Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                 const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                 const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                 const std::function<void(void*)>& deleter, const TensorOptions& options = {});

}  // namespace weft
#pragma GCC visibility pop
