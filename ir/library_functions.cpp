#include "ir/library_functions.h"

#include <cmath>

#include "ir/philox.h"

namespace weft {
namespace {

// Small rates count arrivals. Large ones use transformed rejection, with the constants of
// W. Hormann, "The transformed rejection method for generating Poisson random variables" (1993).
double poisson(double rate, double seed) {
  uint64_t draws = 0;
  const auto uniform = [&] {
    return (static_cast<double>(philox::bits(Literal::of(seed).bits, 0, draws++) >> 12) + 0.5) *
           0x1p-52;
  };
  if (!std::isfinite(rate)) return rate;
  if (rate < 10) {
    int arrivals = 0;
    const double limit = std::exp(-rate);
    for (double product = uniform(); product > limit; product *= uniform()) ++arrivals;
    return arrivals;
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  while (true) {
    const double u = uniform() - 0.5;
    const double v = uniform();
    const double margin = 0.5 - std::abs(u);
    const double count = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && v > margin)) continue;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    int sign = 0;
    if (std::log(height) <= count * std::log(rate) - rate - lgamma_r(count + 1, &sign))
      return count;
  }
}

// clang-format off
#define WEFT_LIBRARY_OPS(X) \
  X(kExp, exp, std::exp(x)) \
  X(kLog, log, std::log(x)) \
  X(kTanh, tanh, std::tanh(x)) \
  X(kErf, erf, std::erf(x)) \
  X(kSin, sin, std::sin(x)) \
  X(kCos, cos, std::cos(x)) \
  X(kTan, tan, std::tan(x)) \
  X(kExpm1, expm1, std::expm1(x)) \
  X(kLog1p, log1p, std::log1p(x)) \
  X(kExp2, exp2, std::exp2(x)) \
  X(kLog2, log2, std::log2(x)) \
  X(kLog10, log10, std::log10(x)) \
  X(kAsin, asin, std::asin(x)) \
  X(kAcos, acos, std::acos(x)) \
  X(kAtan, atan, std::atan(x)) \
  X(kSinh, sinh, std::sinh(x)) \
  X(kCosh, cosh, std::cosh(x)) \
  X(kAsinh, asinh, std::asinh(x)) \
  X(kAcosh, acosh, std::acosh(x)) \
  X(kAtanh, atanh, std::atanh(x)) \
  X(kAtan2, atan2, std::atan2(x, y)) \
  X(kHypot, hypot, std::hypot(x, y)) \
  X(kFmod, fmod, std::fmod(x, y)) \
  X(kPow, pow, std::pow(x, y)) \
  X(kPoisson, poisson, poisson(x, y))
// clang-format on

}  // namespace

// Kernels call these by name, so a linker finds them as the JIT does.
#define WEFT_DEFINE_AS(Number, name, formula)                   \
  extern "C" Number name(Number x, [[maybe_unused]] Number y) { \
    return static_cast<Number>(formula);                        \
  }
#define WEFT_DEFINE(op, name, formula)              \
  WEFT_DEFINE_AS(float, weft_##name##_f32, formula) \
  WEFT_DEFINE_AS(double, weft_##name##_f64, formula)
WEFT_LIBRARY_OPS(WEFT_DEFINE)

extern "C" int64_t weft_pow_i64(int64_t base, int64_t exponent) {
  return integer_power(base, exponent);
}

std::span<const LibraryFunction> library_functions() {
#define WEFT_ROW(op, name, formula) LibraryFunction{Op::op, weft_##name##_f32, weft_##name##_f64},
  static constexpr std::array kFunctions{WEFT_LIBRARY_OPS(WEFT_ROW)};
  return kFunctions;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result *= square;
    square *= square;
  }
  return static_cast<int64_t>(result);
}

}  // namespace weft
