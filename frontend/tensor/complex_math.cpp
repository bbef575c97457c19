#include "frontend/tensor/complex_math.h"

#include <cmath>
#include <numbers>

#include "frontend/tensor/complex_rules.h"
#include "frontend/tensor/promotion.h"
#include "support/check.h"

namespace weft {
namespace {

struct Complex {
  Variable re, im;

  static Complex of(const Variable& z) { return {z.real(), z.imag()}; }
  // Functions are worked out in float64, which hides their cancellation from complex64.
  static Complex widened(const Variable& z) {
    return {z.real().cast(kFloat64), z.imag().cast(kFloat64)};
  }
  Variable joined(ScalarType dtype) const {
    return make_complex(re.cast(real_type(dtype)), im.cast(real_type(dtype)));
  }

  Variable radius() const { return re.map(Op::kHypot, im); }
  Variable angle() const { return im.map(Op::kAtan2, re); }
  Complex times_i() const { return {-im, re}; }
  Complex over_i() const { return {im, -re}; }
  Complex operator-() const { return {-re, -im}; }
  Complex operator+(double x) const { return {re + x, im}; }
  Complex operator*(double x) const { return {re * x, im * x}; }
  Complex operator*(const Complex& w) const {
    return {re * w.re - im * w.im, re * w.im + im * w.re};
  }

  // Smith's method: both are first divided by the divisor's larger part, so nothing is squared.
  Complex operator/(const Complex& w) const {
    const Variable is_flat = w.im.map(Op::kAbs) <= w.re.map(Op::kAbs);
    const Variable larger = choose(is_flat, w.re, w.im);
    const Variable smaller = choose(is_flat, w.im, w.re);
    const Variable is_zero = is_flat & (larger == 0);
    const Variable ratio = choose(is_zero, larger.constant(0), smaller / larger);
    const Variable divisor = choose(is_zero, ratio, larger + smaller * ratio);
    const Variable top = choose(is_flat, re + im * ratio, re * ratio + im);
    return {top / divisor, choose(is_flat, im - re * ratio, im * ratio - re) / divisor};
  }
};

Complex choose(const Variable& condition, const Complex& a, const Complex& b) {
  return {choose(condition, a.re, b.re), choose(condition, a.im, b.im)};
}

Complex exp(const Complex& z) {
  const Variable radius = z.re.map(Op::kExp);
  // With an angle that is not finite, only an infinite or vanishing radius is known.
  const Variable is_settled = (z.re.map(Op::kAbs) == INFINITY) & !(z.im.map(Op::kAbs) < INFINITY);
  const Variable im = choose(is_settled & (radius == 0), radius, radius * z.im.map(Op::kSin));
  return {choose(is_settled, radius, radius * z.im.map(Op::kCos)), choose(z.im == 0, z.im, im)};
}

Complex expm1(const Complex& z) {
  const Variable half_sine = (z.im / 2).map(Op::kSin);
  return {z.re.map(Op::kExpm1) * z.im.map(Op::kCos) - 2 * half_sine * half_sine, exp(z).im};
}

Complex log(const Complex& z) { return {z.radius().map(Op::kLog), z.angle()}; }

Complex log1p(const Complex& z) {
  const Complex far = log(z + 1);
  const Variable near = (z.re * (z.re + 2) + z.im * z.im).map(Op::kLog1p) / 2;
  return {choose(z.radius() < 0.5, near, far.re), far.im};
}

// The larger part is a real root, and the smaller follows from it without cancelling.
Complex sqrt(const Complex& z) {
  const Variable is_left = z.re < 0;
  const Variable larger = ((choose(is_left, -z.re, z.re) + z.radius()) / 2).map(Op::kSqrt);
  const Variable smaller = choose(larger == 0, z.im, z.im / (2 * larger));
  const Complex turned{smaller, larger};
  const Variable is_below = (z.im < 0) | (1 / z.im < 0);
  return choose(is_left, choose(is_below, -turned, turned), {larger, smaller});
}

Complex sinh(const Complex& z) {
  return {z.re.map(Op::kSinh) * z.im.map(Op::kCos), z.re.map(Op::kCosh) * z.im.map(Op::kSin)};
}

Complex cosh(const Complex& z) {
  return {z.re.map(Op::kCosh) * z.im.map(Op::kCos), z.re.map(Op::kSinh) * z.im.map(Op::kSin)};
}

// Divided through by cosh^2, so that nothing overflows.
Complex tanh(const Complex& z) {
  const Variable t = z.re.map(Op::kTanh);
  const Variable sech = 1 / z.re.map(Op::kCosh);
  const Variable c = z.im.map(Op::kCos) * sech;
  const Variable divisor = t * t + c * c;
  return {t / divisor, z.im.map(Op::kSin) * sech * c / divisor};
}

// The inverse functions follow W. Kahan, "Branch cuts for complex elementary functions" (1987).
Variable cross(const Complex& a, const Complex& b) {
  return (a.re * b.im - a.im * b.re).map(Op::kAsinh);
}

Complex asin(const Complex& z) {
  const Complex a = sqrt(-z + 1);
  const Complex b = sqrt(z + 1);
  return {z.re.map(Op::kAtan2, (a * b).re), cross(a, b)};
}

Complex acos(const Complex& z) {
  const Complex a = sqrt(-z + 1);
  const Complex b = sqrt(z + 1);
  return {2 * a.re.map(Op::kAtan2, b.re), cross(b, a)};
}

Complex acosh(const Complex& z) {
  const Complex a = sqrt(z + -1);
  const Complex b = sqrt(z + 1);
  return {(a.re * b.re + a.im * b.im).map(Op::kAsinh), 2 * a.im.map(Op::kAtan2, b.re)};
}

Complex atanh(const Complex& z) {
  const Complex a = log1p(z);
  const Complex b = log1p(-z);
  return Complex{a.re - b.re, a.im - b.im} * 0.5;
}

Complex pow(const Complex& z, const Complex& w) {
  const Variable is_zero = (z.re == 0) & (z.im == 0);
  const Variable gives_one = (w.re == 0) & (w.im == 0);
  const Variable is_settled = gives_one | (0 < w.re);
  const Complex settled{gives_one.cast(kFloat64), z.re.constant(0)};
  const Complex one{z.re.constant(1), settled.im};
  return choose(is_zero & is_settled, settled, exp(w * log(choose(is_zero & is_settled, one, z))));
}

[[noreturn]] void refuse(const Variable& z) { WEFT_FAIL("not defined for {}", z.dtype()); }

Complex function_of(Op op, const Variable& operand) {
  const Complex z = Complex::widened(operand);
  switch (op) {
    case Op::kSqrt: return sqrt(z);
    case Op::kExp: return exp(z);
    case Op::kExp2: return exp(z * std::numbers::ln2);
    case Op::kExpm1: return expm1(z);
    case Op::kLog: return log(z);
    case Op::kLog2: return log(z) * std::numbers::log2e;
    case Op::kLog10: return log(z) * std::numbers::log10e;
    case Op::kLog1p: return log1p(z);
    case Op::kSigmoid: return Complex{z.re.constant(1), z.re.constant(0)} / (exp(-z) + 1);
    case Op::kSinh: return sinh(z);
    case Op::kCosh: return cosh(z);
    case Op::kTanh: return tanh(z);
    case Op::kSin: return sinh(z.times_i()).over_i();
    case Op::kCos: return cosh(z.times_i());
    case Op::kTan: return tanh(z.times_i()).over_i();
    case Op::kAsin: return asin(z);
    case Op::kAcos: return acos(z);
    case Op::kAtan: return atanh(z.times_i()).over_i();
    case Op::kAsinh: return asin(z.times_i()).over_i();
    case Op::kAcosh: return acosh(z);
    case Op::kAtanh: return atanh(z);
    default: refuse(operand);
  }
}

}  // namespace

Variable conjugate(const Variable& z) {
  return z.is_complex ? make_complex(z.real(), -z.imag()) : z;
}

Variable phase(const Variable& z) { return Complex::of(z).angle(); }

Variable from_polar(const Variable& radius, const Variable& angle) {
  return make_complex(radius * angle.map(Op::kCos), radius * angle.map(Op::kSin));
}

Variable complex_map(Op op, const Variable& z) {
  if (op == Op::kAbs) return Complex::of(z).radius();
  if (op == Op::kNeg) return (-Complex::of(z)).joined(z.dtype());
  return with_complex_rule(op, function_of(op, z.detached()).joined(z.dtype()), {z});
}

Variable complex_map(Op op, const Variable& z, const Variable& w) {
  const auto [a, b] = Complex::of(z);
  const auto [c, d] = Complex::of(w);
  switch (op) {
    case Op::kAdd:
    case Op::kSub: return make_complex(a.map(op, c), b.map(op, d));
    case Op::kEq: return (a == c) & (b == d);
    case Op::kNe: return (a != c) | (b != d);
    case Op::kMul: return (Complex{a, b} * Complex{c, d}).joined(z.dtype());
    case Op::kDiv:
      return with_complex_rule(op, (Complex{a, b} / Complex{c, d}).joined(z.dtype()), {z, w});
    case Op::kPow:
      return with_complex_rule(op, pow(Complex::widened(z), Complex::widened(w)).joined(z.dtype()),
                               {z, w});
    case Op::kMatmul: return make_complex(a.matmul(c) - b.matmul(d), a.matmul(d) + b.matmul(c));
    default: refuse(z);
  }
}

// Each round multiplies neighbours, so that large and small factors meet before they leave the
// range.
Variable complex_reduce(Op op, const Variable& z, Axes axes) {
  if (op != Op::kProd) refuse(z);
  Variable result = z;
  for (int64_t dim = 0; dim < z.rank(); ++dim) {
    if (!has_axis(axes, dim)) continue;
    if (z.sizes()[dim] == 0) result = result.reduce(Op::kSum, axis_bit(dim)) + 1;
    for (int64_t size = z.sizes()[dim]; size > 1; size = result.sizes()[dim]) {
      const auto every_other = [&](int64_t first) {
        Layout window = result.layout().narrowed(dim, first, size / 2);
        window.strides[dim] *= 2;
        return result.view(window);
      };
      const Variable pairs = every_other(0) * every_other(1);
      result = size % 2 == 0 ? pairs : concatenate({pairs, result.narrow(dim, size - 1, 1)}, dim);
    }
  }
  return result;
}

// Each round doubles how far back the products reach.
Variable complex_cumprod(const Variable& z, int64_t dim) {
  const int64_t size = z.sizes()[dim];
  Variable result = z;
  for (int64_t reach = 1; reach < size; reach *= 2) {
    const Variable longer =
        result.narrow(dim, reach, size - reach) * result.narrow(dim, 0, size - reach);
    result = concatenate({result.narrow(dim, 0, reach), longer}, dim);
  }
  return result;
}

// Radii multiply and angles add.
Variable complex_scatter(Op op, const Variable& z, int64_t dim, const Variable& index,
                         const Variable& elements) {
  if (op != Op::kScatterMul) refuse(z);
  const Complex own = Complex::widened(z);
  const Complex factors = Complex::widened(elements);
  const Variable product =
      from_polar(own.re.constant(1).scatter(op, dim, index, factors.radius()),
                 own.re.constant(0).scatter(Op::kScatterAdd, dim, index, factors.angle()));
  return (own * Complex::of(product)).joined(z.dtype());
}

}  // namespace weft
