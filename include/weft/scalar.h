#pragma once
#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "weft/scalar_type.h"

#pragma GCC visibility push(default)
namespace weft {

class Tensor;

/// A C++ number as an op's argument. In type promotion only its kind counts: bool, integer,
/// float or complex.
class Scalar {
 public:
  constexpr Scalar() = default;
  constexpr Scalar(std::same_as<bool> auto value) : type_(kBool), integer_(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  constexpr Scalar(T value)
      : is_unsigned_(std::is_unsigned_v<T>), integer_(static_cast<int64_t>(value)) {}
  constexpr Scalar(std::floating_point auto value)
      : type_(kFloat64), real_(static_cast<double>(value)) {}
  template <typename T>
    requires std::same_as<T, Half> || std::same_as<T, BFloat16>
  Scalar(T value) : Scalar(static_cast<float>(value)) {}
  template <typename T>
  constexpr Scalar(std::complex<T> value)
      : type_(kComplexDouble), real_(value.real()), imag_(value.imag()) {}

  /// `kBool`, `kInt64`, `kFloat64` or `kComplexDouble`.
  constexpr ScalarType type() const { return type_; }
  constexpr bool isFloatingPoint() const { return type_ == kFloat64; }
  constexpr bool isBoolean() const { return type_ == kBool; }
  constexpr bool isComplex() const { return type_ == kComplexDouble; }
  constexpr bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }
  /// Whether it is an integer that is not negative.
  constexpr bool isUnsigned() const { return type_ == kInt64 && (is_unsigned_ || integer_ >= 0); }

  /// Throws `Error` if the number is out of `T`'s range, or would lose an imaginary part. As in
  /// libtorch, a fraction is dropped, and a negative integer wraps into an unsigned type.
  template <typename T>
  constexpr T to() const {
    if constexpr (requires(T z) { z.imag(); }) {
      using Part = typename T::value_type;
      return T(isComplex() ? Scalar(real_).to<Part>() : to<Part>(), Scalar(imag_).to<Part>());
    } else if constexpr (std::same_as<T, bool>) {
      return integer_ != 0 || real_ != 0 || imag_ != 0;
    } else {
      if (imag_ != 0 || !is_in_range_of<T>())
        refuse_conversion(std::is_integral_v<T>, std::is_unsigned_v<T>, sizeof(T));
      return cast<T>();
    }
  }
  constexpr std::complex<double> toComplexDouble() const { return to<std::complex<double>>(); }
  constexpr double toDouble() const { return to<double>(); }
  constexpr float toFloat() const { return to<float>(); }
  constexpr int64_t toLong() const { return to<int64_t>(); }
  constexpr int toInt() const { return to<int>(); }
  constexpr bool toBool() const { return to<bool>(); }

 private:
  friend class Tensor;

  // Both look at the real part only.
  template <typename T>
  constexpr T cast() const {
    if (!isIntegral(true)) return static_cast<T>(real_);
    return is_unsigned_ ? static_cast<T>(static_cast<uint64_t>(integer_))
                        : static_cast<T>(integer_);
  }
  template <typename T>
  constexpr bool is_in_range_of() const {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (!isIntegral(true))
        return real_ >= Limits::min() && real_ < static_cast<double>(Limits::max()) + 1;
      const auto bits = static_cast<uint64_t>(integer_);
      const auto largest = static_cast<uint64_t>(Limits::max());
      if (is_unsigned_ || integer_ >= 0) return bits <= largest;
      return -bits <= (Limits::is_signed ? largest + 1 : largest);
    } else if constexpr (sizeof(T) >= sizeof(double)) {
      return true;
    } else {
      double largest = std::numeric_limits<float>::max();
      if (std::same_as<T, Half>) largest = 0x1.ffcp15;
      if (std::same_as<T, BFloat16>) largest = 0x1.fep127;
      const double size = std::max(cast<double>(), -cast<double>());
      const bool overflows = size > largest && size < std::numeric_limits<double>::infinity();
      return !overflows;
    }
  }
  [[noreturn]] void refuse_conversion(bool is_integer, bool is_unsigned, size_t bytes) const;

  ScalarType type_ = kInt64;
  bool is_unsigned_ = false;  // Whether `integer_` holds the bits of a `uint64_t`.
  int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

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
