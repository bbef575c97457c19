#pragma once
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "weft/scalar_type.h"

namespace weft {

struct DtypeDef {
  ScalarType dtype;
  std::string_view name;     ///< In messages: `float32`.
  std::string_view ir_name;  ///< In IR text: `f32`.
};

/// In promotion order: each dtype absorbs those before it.
inline constexpr std::array kDtypes{
    DtypeDef{kBool, "bool", "bool"},      DtypeDef{kUInt8, "uint8", "u8"},
    DtypeDef{kInt64, "int64", "i64"},     DtypeDef{kFloat32, "float32", "f32"},
    DtypeDef{kFloat64, "float64", "f64"},
};

const DtypeDef& dtype_def(ScalarType dtype);
std::string to_string(ScalarType dtype);
inline std::string_view ir_name(ScalarType dtype) { return dtype_def(dtype).ir_name; }
inline int64_t byte_width(ScalarType dtype) { return static_cast<int64_t>(elementSize(dtype)); }

/// The smallest dtype that holds both.
ScalarType promote(ScalarType a, ScalarType b);

/// Calls `f` with a zero of the dtype's element type.
template <typename F>
decltype(auto) visit_dtype(ScalarType dtype, F f) {
  if (dtype == kFloat32) return f(float{});
  if (dtype == kFloat64) return f(double{});
  if (dtype == kInt64) return f(int64_t{});
  if (dtype == kUInt8) return f(uint8_t{});
  return f(bool{});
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

/// Converts as the `cast` op does. A float that no int64 holds becomes the lowest int64, as on
/// x86, and reaches a narrower integer through int64.
Literal convert(Literal value, ScalarType from, ScalarType to);
inline Literal make_literal(double value, ScalarType dtype) {
  return convert(Literal::of(value), kFloat64, dtype);
}

Literal load_element(const void* data, ScalarType dtype, int64_t position);
void store_element(void* data, ScalarType dtype, int64_t position, Literal value);

/// The shortest text that reads back as the same value.
std::string literal_text(Literal value, ScalarType dtype);

}  // namespace weft
