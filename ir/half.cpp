// The 16-bit floats, to and from float32. Rounding is to nearest, ties to even.
#include <bit>
#include <cmath>

#include "weft/scalar_type.h"

namespace weft {
namespace {

uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

// Drops the low `count` bits. A carry moves on into the exponent, which is what rounding up needs.
uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

constexpr uint32_t kHalfInfinity = 0x7C00;
constexpr uint32_t kHalfNan = 0x7E00;
constexpr uint32_t kBFloat16Nan = 0x7FC0;
constexpr uint32_t kBiasDifference = 127 - 15;

uint32_t half_magnitude(float value) {
  if (std::isnan(value)) return kHalfNan;
  if (value >= 0x1p16F) return kHalfInfinity;
  if (value < 0x1p-14F) return static_cast<uint32_t>(std::nearbyint(value * 0x1p24F));
  return round_off(bits_of(value) - (kBiasDifference << 23), 13);
}

}  // namespace

Half::Half(float value) : x((bits_of(value) >> 16 & 0x8000) | half_magnitude(std::abs(value))) {}

Half::operator float() const {
  const uint32_t rest = x & 0x7FFFU;
  auto value = std::bit_cast<float>((rest << 13) + (kBiasDifference << 23));
  if (rest < 0x400) value = static_cast<float>(rest) * 0x1p-24F;
  if (rest >= kHalfInfinity) value = rest == kHalfInfinity ? INFINITY : NAN;
  return rest == x ? value : -value;
}

BFloat16::BFloat16(float value)
    : x(std::isnan(value) ? kBFloat16Nan : round_off(bits_of(value), 16)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{x} << 16); }

}  // namespace weft
