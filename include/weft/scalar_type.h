#pragma once
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements. Names and numbers are libtorch's.
enum class ScalarType : int8_t { Byte = 0, Long = 4, Float = 6, Double = 7, Bool = 11 };
using Dtype = ScalarType;

inline constexpr ScalarType kBool = ScalarType::Bool;
inline constexpr ScalarType kUInt8 = ScalarType::Byte;
inline constexpr ScalarType kInt64 = ScalarType::Long;
inline constexpr ScalarType kFloat32 = ScalarType::Float;
inline constexpr ScalarType kFloat64 = ScalarType::Double;
inline constexpr ScalarType kByte = kUInt8;
inline constexpr ScalarType kLong = kInt64;
inline constexpr ScalarType kFloat = kFloat32;
inline constexpr ScalarType kDouble = kFloat64;

constexpr bool isFloatingType(ScalarType type) { return type == kFloat32 || type == kFloat64; }

/// Bytes per element.
constexpr size_t elementSize(ScalarType type) {
  if (type == kInt64 || type == kFloat64) return 8;
  return type == kFloat32 ? 4 : 1;
}

/// The dtype whose elements are a `T`.
template <typename T>
constexpr ScalarType scalar_type_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return kUInt8;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return kFloat32;
  } else {
    static_assert(std::is_same_v<T, double>, "weft has no dtype for this element type");
    return kFloat64;
  }
}

/// Prints PyTorch's name for the type, such as `float32`.
std::ostream& operator<<(std::ostream& out, ScalarType type);

}  // namespace weft
