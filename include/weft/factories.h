#pragma once
#include <functional>
#include <initializer_list>
#include <vector>

#include "weft/tensor.h"

namespace weft {

/// The argument of `tensor`: a number, a list of numbers, or braces nested evenly.
class TensorData {
 public:
  /// An empty list.
  TensorData() : sizes_{0} {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorData(T value) : values_{Scalar(value)}, type_(Scalar(value).type()) {}
  TensorData(std::initializer_list<TensorData> items);
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorData(ArrayRef<T> values)
      : sizes_{static_cast<int64_t>(values.size())},
        values_(values.begin(), values.end()),
        type_(Scalar(T{}).type()) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorData(const std::vector<T>& values) : TensorData(ArrayRef<T>(values)) {}

 private:
  friend Tensor tensor(const TensorData& data, const TensorOptions& options);
  std::vector<int64_t> sizes_;
  std::vector<Scalar> values_;
  ScalarType type_ = kFloat64;
};

/// A copy of the data. Unless a dtype is given, integers become int64 and floats float32.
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

Tensor empty(IntArrayRef sizes, const TensorOptions& options = {});
Tensor zeros(IntArrayRef sizes, const TensorOptions& options = {});
Tensor ones(IntArrayRef sizes, const TensorOptions& options = {});
Tensor full(IntArrayRef sizes, const Scalar& value, const TensorOptions& options = {});
Tensor empty_like(const Tensor& self, const TensorOptions& options = {});
Tensor zeros_like(const Tensor& self, const TensorOptions& options = {});
Tensor ones_like(const Tensor& self, const TensorOptions& options = {});
Tensor full_like(const Tensor& self, const Scalar& value, const TensorOptions& options = {});
Tensor arange(const Scalar& end, const TensorOptions& options = {});
Tensor arange(const Scalar& start, const Scalar& end, const TensorOptions& options = {});
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options = {});
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                const TensorOptions& options = {});
Tensor eye(int64_t rows, const TensorOptions& options = {});
Tensor eye(int64_t rows, int64_t columns, const TensorOptions& options = {});

/// Restarts the random numbers. They are drawn at the call, whenever they are computed, and are not
/// the ones that PyTorch gives for the same seed.
void manual_seed(uint64_t seed);
/// Uniform in [0, 1).
Tensor rand(IntArrayRef sizes, const TensorOptions& options = {});
Tensor randn(IntArrayRef sizes, const TensorOptions& options = {});
Tensor rand_like(const Tensor& self, const TensorOptions& options = {});
Tensor randn_like(const Tensor& self, const TensorOptions& options = {});
/// Uniform in [low, high).
Tensor randint(int64_t high, IntArrayRef sizes, const TensorOptions& options = {});
Tensor randint(int64_t low, int64_t high, IntArrayRef sizes, const TensorOptions& options = {});
Tensor randperm(int64_t count, const TensorOptions& options = {});

}  // namespace weft
