#pragma once
#include <concepts>
#include <cstdint>

#include "weft/scalar_type.h"

namespace weft {

/// A C++ number as an op's argument. In type promotion only its kind counts: bool, integer or
/// float.
class Scalar {
 public:
  constexpr Scalar() = default;
  constexpr Scalar(std::same_as<bool> auto value) : type_(kBool), integer_(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  constexpr Scalar(T value) : integer_(static_cast<int64_t>(value)) {}
  constexpr Scalar(std::floating_point auto value)
      : type_(kFloat64), real_(static_cast<double>(value)) {}

  /// `kBool`, `kInt64` or `kFloat64`.
  constexpr ScalarType type() const { return type_; }
  constexpr bool isFloatingPoint() const { return type_ == kFloat64; }
  constexpr bool isBoolean() const { return type_ == kBool; }

  template <typename T>
  constexpr T to() const {
    return isFloatingPoint() ? static_cast<T>(real_) : static_cast<T>(integer_);
  }
  constexpr double toDouble() const { return to<double>(); }
  constexpr float toFloat() const { return to<float>(); }
  constexpr int64_t toLong() const { return to<int64_t>(); }
  constexpr int toInt() const { return to<int>(); }
  constexpr bool toBool() const { return to<bool>(); }

 private:
  ScalarType type_ = kInt64;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace weft
