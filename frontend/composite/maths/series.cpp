#include "frontend/composite/maths/series.h"

#include <array>
#include <cmath>
#include <numbers>

#include "frontend/tensor/own_rule.h"

namespace weft::series {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

// B(2), B(4), ...
constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
// From here on, the series in those reach float64's precision.
constexpr int kAsymptotic = 10;

Variable exp(const Variable& x) { return x.map(Op::kExp); }
Variable log(const Variable& x) { return x.map(Op::kLog); }
Variable abs(const Variable& x) { return x.map(Op::kAbs); }
Variable root(const Variable& x) { return x.map(Op::kSqrt); }
Variable sign(const Variable& x) { return (0 < x).cast(x.dtype()) - (x < 0).cast(x.dtype()); }
Variable is_whole(const Variable& x) { return x == x.map(Op::kFloor); }
Variable unless(const Variable& condition, double number, const Variable& x) {
  return choose(condition, x.constant(number), x);
}

// The sum of coefficient(k) * x^k for k below `count`, by Horner's rule.
Variable polynomial(const Variable& x, size_t count, const auto& coefficient) {
  Variable sum = x.constant(coefficient(count - 1));
  for (size_t k = count - 1; k-- > 0;) sum = sum * x + coefficient(k);
  return sum;
}

// `slope` gets x and the result.
Variable with_slope(const Variable& value, const Variable& x, auto slope) {
  return with_rule(value, {x}, Saves::kOperandsAndResult, [slope](const RuleInputs& in) {
    return in.grad * slope(in.operands[0], in.result);
  });
}

// Below this, 1 - erf(x) loses no more than three digits. Above it, Laplace's continued fraction
// needs 30 terms.
constexpr double kErfTail = 2.5;

Variable erfcx_of_tail(const Variable& x) {
  Variable rest = x;
  for (int k = 30; k > 0; --k) rest = x + k / 2.0 / rest;
  return inv_sqrtpi / rest;
}

Variable erfcx_value(const Variable& x) {
  return choose(x < kErfTail, exp(x * x) * (1 - x.map(Op::kErf)), erfcx_of_tail(x));
}

// The y of erfc(y) = q, for q in (0, 1]. Winitzki's formula gives three digits, and each step of
// Newton's method on log(erfc) doubles them.
Variable erfc_root(const Variable& q) {
  constexpr double kShape = 0.147;
  const Variable squared = log(q * (2 - q));
  const Variable middle = 2 / (pi * kShape) + squared / 2;
  Variable y = root(abs(root(middle * middle - squared / kShape) - middle));
  for (int step = 0; step < 3; ++step) {
    const Variable scaled = erfcx_value(y);
    y = y + (log(scaled) - y * y - log(q)) * scaled / (2 * inv_sqrtpi);
  }
  return unless(q == 0, INFINITY, y);
}

// Near 0, one more step on erf itself restores the digits that 1 - |x| lost.
Variable erfinv_value(const Variable& x) {
  const Variable y = erfc_root(1 - abs(x)) * sign(x);
  return choose(abs(x) < 0.5, y - (y.map(Op::kErf) - x) * exp(y * y) / (2 * inv_sqrtpi), y);
}

// Negative numbers are reflected, small ones are moved up, and Stirling's series does the rest.
Variable lgamma_value(const Variable& x) {
  const Variable y = choose(x <= 0, 1 - x, x);
  const Variable is_small = y < kAsymptotic;
  Variable rising = y;
  for (int k = 1; k < kAsymptotic; ++k) rising = rising * (y + k);
  const Variable z = choose(is_small, y + kAsymptotic, y);
  const Variable rest = polynomial(1 / (z * z), kBernoulli.size(), [](size_t k) {
    return kBernoulli[k] / static_cast<double>((2 * k + 2) * (2 * k + 1));
  });
  const Variable of_y =
      (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 + rest / z - log(unless(!is_small, 1, rising));
  const Variable sine = abs(((x - x.map(Op::kRound)) * pi).map(Op::kSin));
  const Variable value = choose(x <= 0, std::log(pi) - log(sine) - of_y, of_y);
  return unless(abs(x) == INFINITY, INFINITY, unless((x == 1) | (x == 2), 0, value));
}

Variable digamma_value(const Variable& x) {
  const Variable y = choose(x < 0, 1 - x, x);
  Variable skipped = 1 / y;
  for (int k = 1; k < kAsymptotic; ++k) skipped = skipped + 1 / (y + k);
  const Variable z = y + kAsymptotic;
  const Variable rest = polynomial(1 / (z * z), kBernoulli.size(), [](size_t k) {
    return kBernoulli[k] / static_cast<double>(2 * k + 2);
  });
  const Variable of_y = log(z) - 0.5 / z - rest / (z * z) - skipped;
  const Variable reflected = of_y - pi / ((x - x.map(Op::kRound)) * pi).map(Op::kTan);
  return choose(x < 0, unless(is_whole(x), NAN, reflected), of_y);
}

// The series is cut where PyTorch cuts it, which leaves 11 digits, so that gradients agree.
Variable trigamma_value(const Variable& x) {
  constexpr int kSkipped = 6;
  constexpr size_t kTerms = 3;
  const Variable y = choose(x < 0.5, 1 - x, x);
  const Variable z = y + kSkipped;
  const Variable rest = polynomial(1 / (z * z), kTerms, [](size_t k) { return kBernoulli[k]; });
  Variable of_y = (1 + 0.5 / z + rest / (z * z)) / z;
  for (int k = 0; k < kSkipped; ++k) of_y = of_y + 1 / ((y + k) * (y + k));
  const Variable sine = (x * pi).map(Op::kSin);
  return choose(x < 0.5, pi * pi / (sine * sine) - of_y, of_y);
}

// By Euler and Maclaurin's formula, for q > 0.
Variable zeta_of_positive(const Variable& s, const Variable& q) {
  Variable sum = q.map(Op::kPow, -s);
  for (int k = 1; k < kAsymptotic; ++k) sum = sum + (q + k).map(Op::kPow, -s);
  const Variable w = q + kAsymptotic;
  Variable rest = w / (s - 1) + 0.5;
  Variable factor = s / w / 2;
  for (int k = 0; k < std::ssize(kBernoulli); ++k) {
    rest = rest + kBernoulli[k] * factor;
    factor = factor * (s + (2 * k + 1)) * (s + (2 * k + 2)) / (w * w * ((2 * k + 3) * (2 * k + 4)));
  }
  return unless(q == INFINITY, 0, sum + rest * w.map(Op::kPow, -s));
}

// For a whole s, the terms with negative bases are a difference of two more such sums.
Variable zeta_value(const Variable& s, const Variable& q) {
  const Variable is_negative = q <= 0;
  const Variable first = choose(is_negative, q - q.map(Op::kFloor), q);
  const Variable sum = zeta_of_positive(s, first);
  const Variable below = zeta_of_positive(s, 1 - first) - zeta_of_positive(s, 1 - q);
  const Variable whole = unless(!is_whole(s), NAN, sum + choose(is_whole(s / 2), below, -below));
  const Variable value = choose(is_negative, unless(is_whole(q), INFINITY, whole), sum);
  return unless(s == 1, INFINITY, unless(s < 1, NAN, value));
}

// At 20, the power series needs 38 terms and the asymptotic one 20.
Variable scaled_bessel_value(int order, const Variable& x) {
  const Variable size = abs(x);
  const Variable near = polynomial(x * x / 4, 38, [&](size_t k) {
    const auto n = static_cast<double>(k);
    return 1 / (std::tgamma(n + 1) * std::tgamma(n + 1 + order));
  });
  const Variable far = polynomial(1 / size, 20, [&](size_t k) {
    double term = 1;
    for (int j = 1; std::cmp_less_equal(j, k); ++j)
      term *= ((2 * j - 1) * (2 * j - 1) - 4 * order) / (8.0 * j);
    return term;
  });
  const Variable value = choose(size <= 20, (order == 0 ? near : near * size / 2) * exp(-size),
                                far / root(2 * pi * size));
  return order == 0 ? value : value * sign(x);
}

}  // namespace

Variable erfc(const Variable& x) {
  const Variable y = x.detached();
  return with_slope(choose(y < kErfTail, 1 - y.map(Op::kErf), exp(-(y * y)) * erfcx_of_tail(y)), x,
                    [](const Variable& at, auto&) { return -2 * inv_sqrtpi * exp(-(at * at)); });
}

Variable erfcx(const Variable& x) {
  return with_slope(erfcx_value(x.detached()), x, [](const Variable& at, const Variable& result) {
    return 2 * (at * result - inv_sqrtpi);
  });
}

Variable erfinv(const Variable& x) {
  return with_slope(erfinv_value(x.detached()), x,
                    [](auto&, const Variable& y) { return exp(y * y) / (2 * inv_sqrtpi); });
}

Variable erfcinv(const Variable& x) {
  const Variable q = x.detached();
  const Variable size = erfc_root(choose(q <= 1, q, 2 - q));
  return with_slope(unless(q == 1, 0, choose(q <= 1, size, -size)), x,
                    [](auto&, const Variable& y) { return exp(y * y) / (-2 * inv_sqrtpi); });
}

Variable lgamma(const Variable& x) {
  return with_slope(lgamma_value(x.detached()), x,
                    [](const Variable& at, auto&) { return polygamma(0, at); });
}

Variable polygamma(int64_t n, const Variable& x) {
  const auto order = static_cast<double>(n);
  const double factor = (n % 2 == 0 ? -1 : 1) * std::tgamma(order + 1);
  const Variable y = x.detached();
  const auto value = [&] {
    if (n > 1) return factor * zeta_value(y.constant(order + 1), y);
    return n == 0 ? digamma_value(y) : trigamma_value(y);
  };
  return with_slope(value(), x, [n](const Variable& at, auto&) { return polygamma(n + 1, at); });
}

Variable zeta(const Variable& s, const Variable& q) {
  return with_rule(zeta_value(s.detached(), q.detached()), {s, q}, Saves::kOperands,
                   [](const RuleInputs& in) {
                     WEFT_CHECK(in.position == 1, "zeta: it has no derivative by the exponent");
                     return -in.grad * in.operands[0] * zeta(in.operands[0] + 1, in.operands[1]);
                   });
}

Variable scaled_bessel_i(int order, const Variable& x) {
  return with_slope(scaled_bessel_value(order, x.detached()), x,
                    [order](const Variable& at, const Variable& own) {
                      Variable slope = scaled_bessel_i(1 - order, at) - sign(at) * own;
                      if (order == 0) return slope;
                      return unless(at == 0, 0.5, slope - own / unless(at == 0, 1, at));
                    });
}

}  // namespace weft::series
