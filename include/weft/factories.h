// Tensors from the caller's data. The other factories are among the ops of weft/functions.h.
#pragma once
#include <functional>
#include <initializer_list>
#include <vector>

#include "weft/tensor.h"

namespace weft::detail {
template <typename T, typename... Types>
concept OneOf = (std::same_as<T, Types> || ...);
}  // namespace weft::detail

#pragma GCC visibility push(default)
namespace weft {

/// The argument of `tensor`: a number, a list of numbers, or braces nested evenly.
class TensorData {
 public:
  /// An empty list.
  TensorData() : sizes_{0} {}
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(T value)
      : values_{Scalar(value)}, type_(Scalar(value).type()), own_type_(own_type<T>()) {}
  TensorData(std::initializer_list<TensorData> items);
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(ArrayRef<T> values)
      : sizes_{static_cast<int64_t>(values.size())},
        values_(values.begin(), values.end()),
        type_(Scalar(T{}).type()),
        own_type_(own_type<T>()) {}
  template <typename T>
    requires std::convertible_to<T, Scalar>
  TensorData(const std::vector<T>& values) : TensorData(ArrayRef<T>(values)) {}

  /// Elements in row-major order.
  TensorData(std::vector<Scalar> values, IntArrayRef sizes);

 private:
  friend Tensor tensor(const TensorData& data, const TensorOptions& options);

  template <typename T>
  static constexpr std::optional<ScalarType> own_type() {
    if constexpr (detail::OneOf<T, uint8_t, int8_t, int16_t, Half, BFloat16, std::complex<float>,
                                std::complex<double>>) {
      return scalar_type_of<T>();
    } else {
      return std::nullopt;
    }
  }

  std::vector<int64_t> sizes_;
  std::vector<Scalar> values_;
  ScalarType type_ = kFloat64;          // Their kind, as `Scalar::type` gives it.
  std::optional<ScalarType> own_type_;  // If they are all of one C++ type that the tensor keeps.
};

/// A copy of the data. Unless a dtype is given, `int` and wider integers become int64, and `float`
/// and `double` the default dtype. Narrower and complex types are kept.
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
