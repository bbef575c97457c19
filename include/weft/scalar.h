#pragma once
#include <concepts>
#include <cstdint>

#include "weft/scalar_type.h"

#pragma GCC visibility push(default)
namespace weft {

/// A C++ number as an op's argument. In type promotion only its kind counts: bool, integer,
/// float or complex.
class Scalar {
 public:
  constexpr Scalar() = default;
  constexpr Scalar(std::same_as<bool> auto value) : type_(kBool), integer_(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  constexpr Scalar(T value) : integer_(static_cast<int64_t>(value)) {}
  constexpr Scalar(std::floating_point auto value)
      : type_(kFloat64), real_(static_cast<double>(value)) {}
  template <typename T>
  constexpr Scalar(std::complex<T> value)
      : type_(kComplexDouble), real_(value.real()), imag_(value.imag()) {}

  /// `kBool`, `kInt64`, `kFloat64` or `kComplexDouble`.
  constexpr ScalarType type() const { return type_; }
  constexpr bool isFloatingPoint() const { return type_ == kFloat64; }
  constexpr bool isBoolean() const { return type_ == kBool; }
  constexpr bool isComplex() const { return type_ == kComplexDouble; }
  constexpr bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }

  /// Unless `T` is complex or bool, an imaginary part is dropped.
  template <typename T>
  constexpr T to() const {
    if constexpr (requires(T z) { z.imag(); }) {
      return T(to<typename T::value_type>(), static_cast<typename T::value_type>(imag_));
    } else if constexpr (std::same_as<T, bool>) {
      return integer_ != 0 || real_ != 0 || imag_ != 0;
    } else {
      return isIntegral(true) ? static_cast<T>(integer_) : static_cast<T>(real_);
    }
  }
  constexpr std::complex<double> toComplexDouble() const { return to<std::complex<double>>(); }
  constexpr double toDouble() const { return to<double>(); }
  constexpr float toFloat() const { return to<float>(); }
  constexpr int64_t toLong() const { return to<int64_t>(); }
  constexpr int toInt() const { return to<int>(); }
  constexpr bool toBool() const { return to<bool>(); }

 private:
  ScalarType type_ = kInt64;
  int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

class Tensor;

/// An argument that is a tensor or a number. Like `ArrayRef`, it only borrows the tensor.
class Operand {
 public:
  constexpr Operand(const Tensor& tensor) : tensor_(&tensor) {}
  constexpr Operand(const std::convertible_to<Scalar> auto& number) : number_(number) {}

  /// Null for a number.
  constexpr const Tensor* tensor() const { return tensor_; }
  constexpr const Scalar& number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
};

}  // namespace weft
#pragma GCC visibility pop
