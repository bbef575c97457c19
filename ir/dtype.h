#pragma once
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "support/check.h"
#include "weft/scalar_type.h"

namespace weft {

struct DtypeDef {
  ScalarType dtype;
  std::string_view name;     ///< In messages: `float32`.
  std::string_view ir_name;  ///< In IR text: `f32`. Empty if the IR sees only `stored`.
  /// What memory holds: a complex number's parts, a quantised code, or an unsigned number's bits.
  ScalarType stored = dtype;
};

/// Each real dtype absorbs those before it, but for the pairs of equal width.
inline constexpr std::array kDtypes{
    DtypeDef{kBool, "bool", "bool"},
    DtypeDef{kUInt8, "uint8", "u8"},
    DtypeDef{kInt8, "int8", "i8"},
    DtypeDef{kInt16, "int16", "i16"},
    DtypeDef{kInt32, "int32", "i32"},
    DtypeDef{kInt64, "int64", "i64"},
    DtypeDef{kUInt16, "uint16", "", kInt16},
    DtypeDef{kUInt32, "uint32", "", kInt32},
    DtypeDef{kUInt64, "uint64", "", kInt64},
    DtypeDef{kFloat16, "float16", "f16"},
    DtypeDef{kBFloat16, "bfloat16", "bf16"},
    DtypeDef{kFloat32, "float32", "f32"},
    DtypeDef{kFloat64, "float64", "f64"},
    DtypeDef{kComplexHalf, "complex32", "", kFloat16},
    DtypeDef{kComplexFloat, "complex64", "", kFloat32},
    DtypeDef{kComplexDouble, "complex128", "", kFloat64},
    DtypeDef{kQInt8, "qint8", "", kInt8},
    DtypeDef{kQUInt8, "quint8", "", kUInt8},
    DtypeDef{kQInt32, "qint32", "", kInt32},
};

const DtypeDef& dtype_def(ScalarType dtype);
std::string to_string(ScalarType dtype);
inline std::string_view ir_name(ScalarType dtype) { return dtype_def(dtype).ir_name; }
inline int64_t byte_width(ScalarType dtype) { return static_cast<int64_t>(elementSize(dtype)); }

/// The dtype that arithmetic is done in: float32 for the 16-bit floats.
constexpr ScalarType widened(ScalarType dtype) {
  return isReducedFloatingType(dtype) ? kFloat32 : dtype;
}

/// Calls `f` with a zero of an unsigned type as wide as the dtype, to move elements unchanged.
template <typename F>
decltype(auto) visit_width(ScalarType dtype, F f) {
  switch (elementSize(dtype)) {
    case 1: return f(uint8_t{});
    case 2: return f(uint16_t{});
    case 4: return f(uint32_t{});
    default: return f(uint64_t{});
  }
}

/// Calls `f` with a zero of the element type of an IR dtype, which must be `widened`.
template <typename F>
decltype(auto) visit_dtype(ScalarType dtype, F f) {
  switch (dtype) {
    case kFloat32: return f(float{});
    case kFloat64: return f(double{});
    case kInt64: return f(int64_t{});
    case kInt32: return f(int32_t{});
    case kInt16: return f(int16_t{});
    case kInt8: return f(int8_t{});
    case kUInt8: return f(uint8_t{});
    case kBool: return f(bool{});
    default: WEFT_FAIL("not defined for {}", to_string(dtype));
  }
}

/// One element, as the bytes that it has in memory. Its holder knows the dtype.
struct Literal {
  uint64_t bits = 0;

  template <typename T>
  static Literal of(T value) {
    Literal literal;
    std::memcpy(&literal.bits, &value, sizeof(T));
    return literal;
  }
  template <typename T>
  T as() const {
    T value;
    std::memcpy(&value, &bits, sizeof(T));
    return value;
  }
  bool operator==(const Literal&) const = default;
};

/// Converts as the `cast` op does. A float reaches a narrower integer by way of int32, and one that
/// does not fit becomes the lowest int32 or int64, as on x86. Halves go by way of float32.
Literal convert(Literal value, ScalarType from, ScalarType to);
inline Literal make_literal(double value, ScalarType dtype) {
  return convert(Literal::of(value), kFloat64, dtype);
}

Literal load_element(const void* data, ScalarType dtype, int64_t position);
void store_element(void* data, ScalarType dtype, int64_t position, Literal value);

/// The shortest text that reads back as the same value.
std::string literal_text(Literal value, ScalarType dtype);

}  // namespace weft
