#include "ir/dtype.h"

#include <limits>
#include <ostream>

#include "support/check.h"

namespace weft {
namespace {

template <typename To, typename From>
To convert_element(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr Wide kLowest = std::numeric_limits<Wide>::min();
    const bool fits = value >= From{kLowest} && value < -From{kLowest};
    return static_cast<To>(fits ? static_cast<Wide>(value) : kLowest);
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

Literal convert(Literal value, ScalarType from, ScalarType to) {
  if (from == to) return value;
  if (isReducedFloatingType(from)) {
    const float wide = from == kFloat16 ? float{value.as<Half>()} : float{value.as<BFloat16>()};
    return convert(Literal::of(wide), kFloat32, to);
  }
  if (isReducedFloatingType(to)) {
    const auto wide = convert(value, from, kFloat32).as<float>();
    return to == kFloat16 ? Literal::of(Half(wide)) : Literal::of(BFloat16(wide));
  }
  return visit_dtype(from, [&]<typename From>(From) {
    return visit_dtype(
        to, [&]<typename To>(To) { return Literal::of(convert_element<To>(value.as<From>())); });
  });
}

Literal load_element(const void* data, ScalarType dtype, int64_t position) {
  if (dtype == kBool) return Literal::of(static_cast<const uint8_t*>(data)[position] != 0);
  return visit_width(dtype, [&]<typename T>(T) {
    T bits;
    std::memcpy(&bits, static_cast<const T*>(data) + position, sizeof(T));
    return Literal::of(bits);
  });
}

void store_element(void* data, ScalarType dtype, int64_t position, Literal value) {
  visit_width(dtype, [&]<typename T>(T) {
    std::memcpy(static_cast<T*>(data) + position, &value.bits, sizeof(T));
  });
}

std::string literal_text(Literal value, ScalarType dtype) {
  const Literal wide = convert(value, dtype, widened(dtype));
  return visit_dtype(widened(dtype),
                     [&]<typename T>(T) { return fmt::format("{}", wide.as<T>()); });
}

}  // namespace weft
