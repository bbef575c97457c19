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

constexpr LibraryFunction of(Op op, auto function) { return {op, function, function}; }
#define WEFT_UNARY(op, name) of(Op::op, [](auto x, auto) { return std::name(x); })
#define WEFT_BINARY(op, name) of(Op::op, [](auto x, auto y) { return std::name(x, y); })

constexpr std::array kFunctions{
    WEFT_UNARY(kExp, exp),
    WEFT_UNARY(kLog, log),
    WEFT_UNARY(kTanh, tanh),
    WEFT_UNARY(kErf, erf),
    WEFT_UNARY(kSin, sin),
    WEFT_UNARY(kCos, cos),
    WEFT_UNARY(kTan, tan),
    WEFT_UNARY(kExpm1, expm1),
    WEFT_UNARY(kLog1p, log1p),
    WEFT_UNARY(kExp2, exp2),
    WEFT_UNARY(kLog2, log2),
    WEFT_UNARY(kLog10, log10),
    WEFT_UNARY(kAsin, asin),
    WEFT_UNARY(kAcos, acos),
    WEFT_UNARY(kAtan, atan),
    WEFT_UNARY(kSinh, sinh),
    WEFT_UNARY(kCosh, cosh),
    WEFT_UNARY(kAsinh, asinh),
    WEFT_UNARY(kAcosh, acosh),
    WEFT_UNARY(kAtanh, atanh),
    WEFT_BINARY(kAtan2, atan2),
    WEFT_BINARY(kHypot, hypot),
    WEFT_BINARY(kFmod, fmod),
    WEFT_BINARY(kPow, pow),
    of(Op::kPoisson,
       []<typename T>(T rate, T seed) { return static_cast<T>(poisson(rate, seed)); }),
};

}  // namespace

std::span<const LibraryFunction> library_functions() { return kFunctions; }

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
