#pragma once
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

#pragma GCC visibility push(default)
namespace weft {

/// The type of a tensor's elements. Names and numbers are libtorch's.
enum class ScalarType : int8_t {
  Byte = 0,
  Char = 1,
  Short = 2,
  Int = 3,
  Long = 4,
  Half = 5,
  Float = 6,
  Double = 7,
  ComplexHalf = 8,
  ComplexFloat = 9,
  ComplexDouble = 10,
  Bool = 11,
  QInt8 = 12,
  QUInt8 = 13,
  QInt32 = 14,
  BFloat16 = 15,
  UInt16 = 27,
  UInt32 = 28,
  UInt64 = 29,
};
using Dtype = ScalarType;

inline constexpr ScalarType kBool = ScalarType::Bool;
inline constexpr ScalarType kUInt8 = ScalarType::Byte, kByte = kUInt8;
inline constexpr ScalarType kInt8 = ScalarType::Char, kChar = kInt8;
inline constexpr ScalarType kInt16 = ScalarType::Short, kShort = kInt16;
inline constexpr ScalarType kInt32 = ScalarType::Int, kInt = kInt32;
inline constexpr ScalarType kInt64 = ScalarType::Long, kLong = kInt64;
inline constexpr ScalarType kFloat16 = ScalarType::Half, kHalf = kFloat16;
inline constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
inline constexpr ScalarType kFloat32 = ScalarType::Float, kFloat = kFloat32;
inline constexpr ScalarType kFloat64 = ScalarType::Double, kDouble = kFloat64;
inline constexpr ScalarType kUInt16 = ScalarType::UInt16;
inline constexpr ScalarType kUInt32 = ScalarType::UInt32;
inline constexpr ScalarType kUInt64 = ScalarType::UInt64;
inline constexpr ScalarType kComplexHalf = ScalarType::ComplexHalf;
inline constexpr ScalarType kComplexFloat = ScalarType::ComplexFloat;
inline constexpr ScalarType kComplexDouble = ScalarType::ComplexDouble;
inline constexpr ScalarType kQInt8 = ScalarType::QInt8;
inline constexpr ScalarType kQUInt8 = ScalarType::QUInt8;
inline constexpr ScalarType kQInt32 = ScalarType::QInt32;

constexpr bool isReducedFloatingType(ScalarType type) {
  return type == kFloat16 || type == kBFloat16;
}
constexpr bool isFloatingType(ScalarType type) {
  return type == kFloat32 || type == kFloat64 || isReducedFloatingType(type);
}
constexpr bool isComplexType(ScalarType type) {
  return type >= kComplexHalf && type <= kComplexDouble;
}
/// The unsigned dtypes but uint8, which have only some of the ops.
constexpr bool isBarebonesUnsignedType(ScalarType type) { return type >= kUInt16; }
constexpr bool isIntegralType(ScalarType type, bool include_bool) {
  return (type >= kUInt8 && type <= kInt64) || isBarebonesUnsignedType(type) ||
         (include_bool && type == kBool);
}
constexpr bool isQIntType(ScalarType type) { return type >= kQInt8 && type <= kQInt32; }

/// Bytes per element.
constexpr size_t elementSize(ScalarType type) {
  if (type == kFloat32 || type == kInt32 || type == kQInt32 || type == kUInt32 ||
      type == kComplexHalf)
    return 4;
  if (type == kInt64 || type == kFloat64 || type == kComplexFloat || type == kUInt64) return 8;
  if (type == kComplexDouble) return 16;
  return type == kInt16 || type == kUInt16 || isReducedFloatingType(type) ? 2 : 1;
}

/// The smallest dtype that holds both.
ScalarType promote_types(ScalarType a, ScalarType b);
/// Whether a result may be written in place into a tensor of dtype `to`.
bool can_cast(ScalarType from, ScalarType to);

/// What floats become when no dtype is given: float32, unless set, for the whole process.
ScalarType get_default_dtype();
void set_default_dtype(ScalarType dtype);

/// Elements of float16 and bfloat16 in memory. Arithmetic on them is that of `float`.
struct Half {
  Half() = default;
  Half(float value);
  operator float() const;
  uint16_t x;
};
struct BFloat16 {
  BFloat16() = default;
  BFloat16(float value);
  operator float() const;
  uint16_t x;
};

/// The dtype whose elements are a `T`.
template <typename T>
constexpr ScalarType scalar_type_of() {
  using std::is_same_v;
  if (is_same_v<T, bool>) return kBool;
  if (is_same_v<T, uint8_t>) return kUInt8;
  if (is_same_v<T, Half>) return kFloat16;
  if (is_same_v<T, BFloat16>) return kBFloat16;
  if (is_same_v<T, float>) return kFloat32;
  if (is_same_v<T, double>) return kFloat64;
  if (is_same_v<T, std::complex<float>>) return kComplexFloat;
  if (is_same_v<T, std::complex<double>>) return kComplexDouble;
  if (std::is_unsigned_v<T> && sizeof(T) == 2) return kUInt16;
  if (std::is_unsigned_v<T> && sizeof(T) > 2) return sizeof(T) == 4 ? kUInt32 : kUInt64;
  if (sizeof(T) <= 2) return sizeof(T) == 1 ? kInt8 : kInt16;
  return sizeof(T) == 4 ? kInt32 : kInt64;
}

/// Prints PyTorch's name for the type, such as `float32`.
std::ostream& operator<<(std::ostream& out, ScalarType type);

}  // namespace weft
#pragma GCC visibility pop
