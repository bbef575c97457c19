#include "ir/dtype.h"

#include <limits>
#include <ostream>

#include "ir/check.h"

namespace weft {
namespace {

template <typename To, typename From>
To convert_element(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    const bool fits = value >= From{-0x1p63} && value < From{0x1p63};
    return static_cast<To>(fits ? static_cast<int64_t>(value)
                                : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

const DtypeDef& dtype_def(ScalarType dtype) {
  for (const DtypeDef& def : kDtypes) {
    if (def.dtype == dtype) return def;
  }
  WEFT_FAIL("{} is not the number of a dtype", static_cast<int>(dtype));
}

std::string to_string(ScalarType dtype) { return std::string(dtype_def(dtype).name); }

std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << to_string(type); }

ScalarType promote(ScalarType a, ScalarType b) {
  return a == b || &dtype_def(a) > &dtype_def(b) ? a : b;
}

Literal convert(Literal value, ScalarType from, ScalarType to) {
  return visit_dtype(from, [&]<typename From>(From) {
    return visit_dtype(
        to, [&]<typename To>(To) { return Literal::of(convert_element<To>(value.as<From>())); });
  });
}

Literal load_element(const void* data, ScalarType dtype, int64_t position) {
  if (dtype == kBool) return Literal::of(static_cast<const uint8_t*>(data)[position] != 0);
  return visit_dtype(
      dtype, [&]<typename T>(T) { return Literal::of(static_cast<const T*>(data)[position]); });
}

void store_element(void* data, ScalarType dtype, int64_t position, Literal value) {
  visit_dtype(dtype, [&]<typename T>(T) { static_cast<T*>(data)[position] = value.as<T>(); });
}

std::string literal_text(Literal value, ScalarType dtype) {
  return visit_dtype(dtype, [&]<typename T>(T) { return fmt::format("{}", value.as<T>()); });
}

}  // namespace weft
