// Element-wise ops that are short formulas.
#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/maths/generated/definitions.h"

namespace weft {
namespace {

using std::numbers::pi;

Pair promoted(const Tensor& a, const Operand& b) {
  return brought_together(a, b, result_type({a, b}));
}

// The sign of a NaN cannot be seen, and counts as positive.
Tensor has_minus_sign(const Tensor& x) {
  return x.is_floating_point() ? (x < 0) | (x.detach().reciprocal() < 0) : x < 0;
}

// x * 2^n, in two steps, since the power alone may be out of range.
Tensor times_power_of_two(const Tensor& x, const Tensor& n) {
  const Tensor half = (n / 2).floor();
  return x * half.exp2() * (n - half).exp2();
}

// The n of 2^n <= size < 2^(n + 1), for float64. A logarithm may round across a whole number.
Tensor binary_exponent(const Tensor& size) {
  const Tensor guess = size.log2().floor();
  const Tensor scaled = times_power_of_two(size, -guess);
  return guess + (scaled >= 2).to(kFloat64) - (scaled < 1).to(kFloat64);
}

Tensor log_of_sum(const Tensor& self, const Tensor& other, double log_of_base) {
  require_floats(self);
  return in_floats(self, other, [&](const Tensor& a, const Tensor& b) {
    const Tensor x = a.detach();
    const Tensor y = b.detach();
    const Tensor sum = maximum(x, y) + ((x - y).abs() * -log_of_base).exp().log1p() / log_of_base;
    return with_rule(where(x.isinf() & (x == y), x, sum), {a, b},
                     [=](const Tensors& in, const Tensor&, const Tensor& grad, size_t k) {
                       return grad * ((in[k] - in[1 - k]) * log_of_base).sigmoid();
                     });
  });
}

}  // namespace

Tensor MathsOps::deg2rad(const Tensor& self) {
  require_real(self);
  return self * (pi / 180);
}

Tensor MathsOps::rad2deg(const Tensor& self) {
  require_real(self);
  return self * (180 / pi);
}

Tensor MathsOps::sgn(const Tensor& self) {
  if (!self.is_complex()) return self.sign();
  const Tensor is_zero = self == 0;
  const Tensor safe = where(is_zero, 1, self);
  return where(is_zero, 0, safe / safe.abs());
}

// At 0 it is the start of its series, which has the right derivatives there.
Tensor MathsOps::sinc(const Tensor& self) {
  return in_floats(self, [](const Tensor& x) {
    const Tensor is_zero = x == 0;
    const Tensor angle = where(is_zero, 1, x) * pi;
    return where(is_zero, 1 - where(is_zero, x, 0).square() * (pi * pi / 6), angle.sin() / angle);
  });
}

Tensor MathsOps::conj_physical(const Tensor& self) { return self.conj(); }
Tensor MathsOps::resolve_conj(const Tensor& self) { return self; }
Tensor MathsOps::resolve_neg(const Tensor& self) { return self; }

Tensor MathsOps::positive(const Tensor& self) {
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  return self;
}

Tensor MathsOps::signbit(const Tensor& self) { return has_minus_sign(self); }

Tensor MathsOps::isposinf(const Tensor& self) { return self.isinf() & (self > 0); }
Tensor MathsOps::isneginf(const Tensor& self) { return self.isinf() & (self < 0); }

Tensor MathsOps::isreal(const Tensor& self) {
  return self.is_complex() ? imag(self) == 0 : ones_like(self, self.options().dtype(kBool));
}

Tensor MathsOps::copysign(const Tensor& self, const Operand& other) {
  return in_floats(self, other, [](const Tensor& x, const Tensor& sign) {
    require_real(x);
    return with_rule(where(has_minus_sign(sign), -x.abs(), x.abs()), {x, sign},
                     [](const Tensors& in, const Tensor& result, const Tensor& grad, size_t k) {
                       return k == 0 ? grad * (in[0].sign() * result.sign()) : zeros_like(grad);
                     });
  });
}

Tensor MathsOps::heaviside(const Tensor& self, const Tensor& values) {
  check_same_dtype(self, values);
  return where(self == 0, values, (self > 0).to(self.scalar_type())).detach();
}

// Euclid's algorithm. It takes at most 1.44 steps for each bit, and nearly always far fewer.
Tensor MathsOps::gcd(const Tensor& self, const Tensor& other) {
  constexpr int kStepsPerLook = 8;
  auto [a, b] = promoted(self, other);
  WEFT_CHECK(isIntegralType(a.scalar_type(), false), "not defined for {}", a.scalar_type());
  while (across_examples(b).any().is_nonzero()) {
    for (int step = 0; step < kStepsPerLook; ++step) {
      const Tensor is_done = b == 0;
      const Tensor rest = a.fmod(where(is_done, 1, b));
      a = where(is_done, a, b);
      b = rest;
    }
  }
  return a.abs();
}

Tensor MathsOps::lcm(const Tensor& self, const Tensor& other) {
  const auto [a, b] = promoted(self, other);
  const Tensor common = gcd(a, b);
  return (div(a, where(common == 0, 1, common), "trunc") * b).abs();
}

Tensor MathsOps::ldexp(const Tensor& self, const Tensor& other) {
  if (is_inexact(other.scalar_type()) && !self.is_complex())
    return self * pow(self.is_floating_point() ? Operand(self.new_full({}, 2)) : 2, other);
  return in_floats(self, other, [](const Tensor& x, const Tensor& n) {
    return n.is_complex() ? x * pow(2, n) : x * n.exp2();
  });
}

Pair MathsOps::frexp(const Tensor& self) {
  require_floats(self);
  const Tensor x = self.to(kFloat64);
  const Tensor size = x.detach().abs();
  const Tensor exponent = where(size.isfinite() & (size > 0), binary_exponent(size) + 1, 0);
  return {times_power_of_two(x, -exponent).to(self.scalar_type()), exponent.to(kInt32)};
}

// The step is the gap between numbers there. Below a power of two, that is half as wide.
Tensor MathsOps::nextafter(const Tensor& self, const Tensor& other) {
  const auto [from, to] = promoted(self.detach(), other.detach());
  require_floats(from);
  const ScalarType dtype = from.scalar_type();
  const double digits = -std::log2(epsilon_of(dtype));
  double top = dtype == kFloat16 ? 15 : 127;
  if (dtype == kFloat64) top = 1023;
  const Tensor x = from.to(kFloat64);
  const Tensor direction = (to > from).to(kFloat64) * 2 - 1;
  const double largest = std::ldexp(2 - epsilon_of(dtype), static_cast<int>(top));
  const Tensor size = x.abs().clamp_max(largest);
  const Tensor probe = where(x * direction < 0, size * (1 - epsilon_of(dtype) / 2), size);
  const Tensor exponent = where(probe > 0, binary_exponent(probe), -top).clamp_min(1 - top);
  const Tensor next = x + times_power_of_two(direction, exponent - digits);
  const Tensor moved = where(x.isinf(), -direction * largest, where(next == 0, x * 0, next));
  const auto rule = [](const Tensors& in, const Tensor& /*result*/, const Tensor& grad,
                       size_t position) {
    return position == 0 ? where(in[0] == in[1], 0, grad).sum_to_size(in[0].sizes())
                         : zeros_like(in[1]);
  };
  return with_rule(where(from.isnan() | to.isnan(), kNaN, where(from == to, to, moved.to(dtype))),
                   {self, other}, rule);
}

Tensor MathsOps::fmax(const Tensor& self, const Tensor& other) {
  const auto [a, b] = promoted(self, other);
  return where((a >= b) | b.isnan(), a, b);
}

Tensor MathsOps::fmin(const Tensor& self, const Tensor& other) {
  const auto [a, b] = promoted(self, other);
  return where((a <= b) | b.isnan(), a, b);
}

Tensor MathsOps::logaddexp(const Tensor& self, const Tensor& other) {
  if (!self.is_complex() && !other.is_complex()) return log_of_sum(self, other, 1);
  const auto [a, b] = promoted(self, other);
  const Tensor is_first = real(a) >= real(b);
  const Tensor larger = where(is_first, a, b);
  return larger + (where(is_first, b, a) - larger).exp().log1p();
}

Tensor MathsOps::logaddexp2(const Tensor& self, const Tensor& other) {
  return log_of_sum(self, other, std::numbers::ln2);
}

Tensor& MathsOps::float_power_(const Tensor& self, const Operand& exponent) {
  const Tensor result = float_power(self.clone(), exponent);
  WEFT_CHECK(result.scalar_type() == self.scalar_type() && result.sizes() == self.sizes(),
             "the result, {} of shape {}, does not fit in place into {} of shape {}",
             result.scalar_type(), result.sizes(), self.scalar_type(), self.sizes());
  return self.copy_(result);
}

Tensor MathsOps::float_power(const Operand& self, const Operand& exponent) {
  const ScalarType dtype = isComplexType(result_type({self, exponent})) ? kComplexDouble : kFloat64;
  const auto [base, power] = brought_together(self, exponent, dtype);
  return pow(base, exponent.tensor() != nullptr ? Operand(power) : exponent);
}

Tensor MathsOps::logit(const Tensor& self, std::optional<double> eps) {
  require_real(self);
  const bool clamps = eps && *eps >= 0;
  return in_floats(self, [&](const Tensor& x) {
    Tensor p = x.detach();
    if (clamps) p = where(p < *eps, *eps, where(p > 1 - *eps, 1 - *eps, p));
    const double low = clamps ? *eps : 0;
    return with_rule((p / (1 - p)).log(), {x},
                     [=](const Tensors& in, const Tensor&, const Tensor& grad, size_t) {
                       const Tensor is_outside = (in[0] < low) | (in[0] > 1 - low);
                       return where(is_outside, clamps ? 0 : kNaN, grad / (in[0] * (1 - in[0])));
                     });
  });
}

}  // namespace weft
