#include "codegen/cpu/llvm/vector_math.h"

#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "codegen/cpu/llvm/library_calls.h"
#include "codegen/cpu/llvm/polynomials.h"

namespace weft {
namespace {

using Coefficients = std::span<const double>;

struct Format {
  int mantissa_bits;
  int64_t exponent_bias;
  // Constants as sums of values that the format holds exactly, largest first.
  std::array<double, 2> ln2;
  std::array<double, 3> half_pi;
  double exp_low, exp_high;  // Past these, exp is 0 or infinite.
  double tanh_limit;         // Past this, tanh rounds to 1...
  double erf_limit;          // ...and erf likewise.
  double trig_limit;         // Past this, three terms of pi / 2 reduce too coarsely.
  Coefficients exp, log, sin, cos, erf_near, erf_far;

  // Adding this rounds a small number to an integer and leaves that integer in the low bits.
  double rounder() const { return std::ldexp(1.5, mantissa_bits); }
};

namespace p = polynomials;
constexpr Format kSingleFormat{.mantissa_bits = 23,
                               .exponent_bias = 127,
                               .ln2 = {std::numbers::ln2_v<float>, -0x1.05c61p-29},
                               .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                               .exp_low = -104.6,
                               .exp_high = 89,
                               .tanh_limit = 10,
                               .erf_limit = 4,
                               .trig_limit = 0x1p17,
                               .exp = p::kExp32,
                               .log = p::kLog32,
                               .sin = p::kSin32,
                               .cos = p::kCos32,
                               .erf_near = p::kErfNear32,
                               .erf_far = p::kErfFar32};
constexpr Format kDoubleFormat{
    .mantissa_bits = 52,
    .exponent_bias = 1023,
    .ln2 = {std::numbers::ln2, 0x1.abc9e3b39803fp-56},
    .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
    .exp_low = -746,
    .exp_high = 710,
    .tanh_limit = 20,
    .erf_limit = 6,
    .trig_limit = 0x1p30,
    .exp = p::kExp64,
    .log = p::kLog64,
    .sin = p::kSin64,
    .cos = p::kCos64,
    .erf_near = p::kErfNear64,
    .erf_far = p::kErfFar64};

const Format& format_of(const Lanes& x) {
  return x.element_type()->isFloatTy() ? kSingleFormat : kDoubleFormat;
}

Lanes bits_of(const Lanes& x) {
  return x.cast(llvm::Instruction::BitCast, x.writer->getIntNTy(x.type()->getScalarSizeInBits()));
}

Lanes from_bits(const Lanes& bits, const Lanes& like) {
  return bits.cast(llvm::Instruction::BitCast, like.element_type());
}

Lanes sign_bit(const Lanes& x) { return bits_of(x) & bits_of(x.filled(-0.0)); }

Lanes flip_sign(const Lanes& x, const Lanes& sign) { return from_bits(bits_of(x) ^ sign, x); }

// These two pass NaN through.
Lanes at_most(const Lanes& x, double limit) { return select(x > limit, x.filled(limit), x); }
Lanes at_least(const Lanes& x, double limit) { return select(x < limit, x.filled(limit), x); }

Lanes horner(const Lanes& x, Coefficients coefficients) {
  Lanes sum = x.filled(coefficients.back());
  for (size_t k = coefficients.size() - 1; k-- > 0;) sum = fma(sum, x, x.filled(coefficients[k]));
  return sum;
}

// x - n * (the sum of `terms`)
Lanes subtract_multiple(Lanes x, const Lanes& n, Coefficients terms) {
  for (const double term : terms) x = fma(n, x.filled(-term), x);
  return x;
}

// exp(x) = 2^n * (1 + excess)
struct ExpParts {
  Lanes exponent;  // Its low bits are n + bias.
  Lanes excess;
};

ExpParts split_exp(const Lanes& x, int64_t bias) {
  const Format& format = format_of(x);
  const double rounder = format.rounder() + static_cast<double>(bias);
  const Lanes rounded = fma(x, x.filled(std::numbers::log2e), x.filled(rounder));
  const Lanes r = subtract_multiple(x, rounded - rounder, format.ln2);
  return {bits_of(rounded), fma(r * r, horner(r, format.exp), r)};
}

// The power of two with this exponent field. The shift drops the rounder's own bits.
Lanes power_of_two(const Lanes& exponent, const Lanes& like) {
  return from_bits(exponent << format_of(like).mantissa_bits, like);
}

// sin(|x| + quarter_turns * pi / 2), from the polynomial that the quadrant calls for.
Lanes shifted_sine(const Lanes& x, int quarter_turns) {
  const Format& format = format_of(x);
  const Lanes a = magnitude(x);
  const Lanes rounded = fma(a, a.filled(2 * std::numbers::inv_pi), a.filled(format.rounder()));
  const Lanes r = subtract_multiple(a, rounded - format.rounder(), format.half_pi);
  const Lanes z = r * r;
  const Lanes sine = fma(r * z, horner(z, format.sin), r);
  const Lanes cosine = fma(z, fma(z, horner(z, format.cos), z.filled(-0.5)), z.filled(1.0));
  const Lanes quadrant = bits_of(rounded) + quarter_turns;
  const unsigned top = x.type()->getScalarSizeInBits() - 1;
  return flip_sign(select((quadrant << top) < 0, cosine, sine), (quadrant >> 1) << top);
}

Lanes mend_large_angles(Op op, const Lanes& x, const Lanes& estimate) {
  return mend_lanes(magnitude(x) > format_of(x).trig_limit, estimate, op, x, x);
}

// 2^n is applied as two factors, so that overflow and gradual underflow come out by themselves. At
// `exp_low` the second is 0: a product that underflowed there would stall the core for each masked
// score of a softmax.
Lanes halved_exp(const Lanes& x, int halvings) {
  const Format& format = format_of(x);
  const int64_t bias = format.exponent_bias + format.mantissa_bits + 2;
  const auto [exponent, excess] =
      split_exp(at_least(at_most(x, format.exp_high + halvings), format.exp_low), bias - halvings);
  const Lanes half = exponent >> 1;
  const Lanes first = power_of_two(exponent - half + (2 * format.exponent_bias - bias), x);
  return fma(excess, first, first) * power_of_two(half, x);
}

// For an x that is too small to overflow. It does not cancel near 0.
Lanes exp_minus_one(const Lanes& x) {
  const auto [exponent, excess] = split_exp(x, format_of(x).exponent_bias);
  const Lanes scale = power_of_two(exponent, x);
  return fma(excess, scale, scale - 1);
}

Lanes in_float64(const Lanes& x) {
  return x.cast(llvm::Instruction::FPExt, x.writer->getDoubleTy());
}
Lanes in_float32(const Lanes& x) {
  return x.cast(llvm::Instruction::FPTrunc, x.writer->getFloatTy());
}

}  // namespace

Lanes emit_exp(const Lanes& x) { return halved_exp(x, 0); }

// x = 2^e * (1 + f) with 1 + f within a factor sqrt(2) of 1. With s = f / (2 + f),
// log(1 + f) = 2 s + s^3 P(s^2), and 2 s = f - s f keeps the leading term exact.
Lanes emit_log(const Lanes& x) {
  const Format& format = format_of(x);
  const Lanes is_subnormal = x < std::ldexp(1.0, static_cast<int>(1 - format.exponent_bias));
  const Lanes bits = bits_of(select(is_subnormal, x * std::ldexp(1.0, format.mantissa_bits), x));
  const Lanes exponent =
      binary(llvm::Instruction::AShr, bits - bits_of(x.filled(std::numbers::sqrt2 / 2)),
             bits.filled(int64_t{format.mantissa_bits}));
  const Lanes f = from_bits(bits - (exponent << format.mantissa_bits), x) - 1;
  const Lanes e = from_bits(exponent + bits_of(x.filled(format.rounder())), x) -
                  select(is_subnormal, x.filled(format.rounder() + format.mantissa_bits),
                         x.filled(format.rounder()));
  const Lanes s = f / (f + 2);
  const Lanes z = s * s;
  const Lanes fraction = fma(s, z * horner(z, format.log) - f, f);
  const Lanes result = fma(e, x.filled(format.ln2[0]), fma(e, x.filled(format.ln2[1]), fraction));
  const double infinity = INFINITY;
  const Lanes special =
      select(equal(x, x.filled(0.0)), x.filled(-infinity), select(x < 0, x.filled(double{NAN}), x));
  return select((x > 0) & (x < infinity), result, special);
}

// log(1 + x) = log(u) + log(1 + d / u), where d is the tiny part that rounding to u dropped.
Lanes emit_log1p(const Lanes& x) {
  const Lanes u = x + 1;
  const Lanes logarithm = emit_log(u);
  const Lanes mended = logarithm + (x - (u - 1)) / u;
  return select(equal(u, u.filled(1.0)), x,
                select(magnitude(logarithm) < INFINITY, mended, logarithm));
}

// tanh(a) = m / (m + 2) with m = expm1(2 a).
Lanes emit_tanh(const Lanes& x) {
  const Lanes a = at_most(magnitude(x), format_of(x).tanh_limit);
  const Lanes m = exp_minus_one(a + a);
  return flip_sign(m / (m + 2), sign_bit(x));
}

// sinh(a) = m - m^2 / (2 m + 2) with m = expm1(a), until exp(-a) is too small to matter.
Lanes emit_sinh(const Lanes& x) {
  const double limit = format_of(x).tanh_limit;
  const Lanes a = magnitude(x);
  const Lanes m = exp_minus_one(at_most(a, limit));
  const Lanes near = fma(m / (m + 1), m * -0.5, m);
  return flip_sign(select(a > limit, halved_exp(a, 1), near), sign_bit(x));
}

Lanes emit_cosh(const Lanes& x) {
  const Lanes half = halved_exp(magnitude(x), 1);
  return half + x.filled(0.25) / half;
}

// A quotient that fits the mantissa is right, or was rounded up by one. Either way the multiply-add
// is exact.
Lanes emit_fmod(const Lanes& x, const Lanes& y) {
  const Lanes a = magnitude(x);
  const Lanes b = magnitude(y);
  const Lanes quotient =
      intrinsic(llvm::Intrinsic::trunc, intrinsic(llvm::Intrinsic::arithmetic_fence, a / b));
  const Lanes rest = fma(quotient * -1.0, b, a);
  const Lanes is_easy = (quotient < std::ldexp(1.0, format_of(x).mantissa_bits)) & (b < INFINITY);
  return mend_lanes(is_easy ^ -1, flip_sign(select(rest < 0, rest + b, rest), sign_bit(x)),
                    Op::kFmod, x, y);
}

// The square of a float32 is exact in float64. A float64 is first scaled so that its square fits.
Lanes emit_hypot(const Lanes& x, const Lanes& y) {
  const auto root_of_squares = [](const Lanes& a, const Lanes& b) {
    return intrinsic(llvm::Intrinsic::sqrt, fma(a, a, b * b));
  };
  const Lanes is_infinite = equal(magnitude(x), x.filled(double{INFINITY})) |
                            equal(magnitude(y), x.filled(double{INFINITY}));
  if (x.element_type()->isFloatTy())
    return select(is_infinite, x.filled(double{INFINITY}),
                  in_float32(root_of_squares(in_float64(x), in_float64(y))));
  const Lanes is_first = magnitude(x) > magnitude(y);
  const Lanes larger = magnitude(select(is_first, x, y));
  const Lanes scale = select(larger > 0x1p400, x.filled(0x1p-600),
                             select(larger < 0x1p-400, x.filled(0x1p700), x.filled(1.0)));
  return select(is_infinite, x.filled(double{INFINITY}),
                root_of_squares(larger * scale, select(is_first, y, x) * scale) / scale);
}

// In float64, exp(y log x) has digits to spare for a float32.
Lanes emit_pow(const Lanes& x, const Lanes& y) {
  if (!x.element_type()->isFloatTy()) return call_library(Op::kPow, {x, y});
  const auto is_whole = [](const Lanes& z) {
    return equal(z, intrinsic(llvm::Intrinsic::trunc, z));
  };
  const Lanes a = magnitude(x);
  const Lanes one = x.filled(1.0);
  const Lanes power = in_float32(emit_exp(in_float64(y) * emit_log(in_float64(a))));
  const Lanes size = select(equal(a, one) | equal(y, y.filled(0.0)), one, power);
  const Lanes with_sign = select(is_whole(y * 0.5), size, flip_sign(size, sign_bit(x)));
  return select(is_whole(y), with_sign,
                select((x < 0) & (a < INFINITY), x.filled(double{NAN}), size));
}

Lanes emit_erf(const Lanes& x) {
  const Format& format = format_of(x);
  const Lanes a = at_most(magnitude(x), format.erf_limit);
  const Lanes near = fma(a, horner(a * a, format.erf_near), a);
  const auto [exponent, excess] = split_exp(horner(a - 1, format.erf_far), format.exponent_bias);
  const Lanes scale = power_of_two(exponent, x);
  const Lanes far = a.filled(1.0) - fma(excess, scale, scale);
  return flip_sign(select(a > 1, far, near), sign_bit(x));
}

Lanes emit_sin(const Lanes& x) {
  return mend_large_angles(Op::kSin, x, flip_sign(shifted_sine(x, 0), sign_bit(x)));
}

Lanes emit_cos(const Lanes& x) { return mend_large_angles(Op::kCos, x, shifted_sine(x, 1)); }

}  // namespace weft
