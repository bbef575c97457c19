// Special functions. They are computed in float64, whatever the dtype, and rounded once.
#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/maths/generated/definitions.h"
#include "frontend/composite/maths/series.h"
#include "frontend/ops/broadcast.h"

namespace weft {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

Tensor in_doubles(const Tensor& x, absl::FunctionRef<Variable(const Variable&)> formula) {
  require_real(x);
  Broadcast call({x}, float_type(x.scalar_type()));
  return call.finish(formula(call(x).cast(kFloat64)).cast(call.dtype()));
}

// x * log(y), where 0 times anything but NaN is 0.
Tensor weighted_log(const Operand& self, const Operand& other, bool adds_one) {
  const auto log_of = [adds_one](const Tensor& y) { return adds_one ? y.log1p() : y.log(); };
  return in_floats(self, other, [&](const Tensor& x, const Tensor& y) {
    require_real(x);
    const Tensor value = where((x == 0) & ~y.isnan(), 0, x * log_of(y));
    return with_rule(value, {x, y},
                     [=](const Tensors& in, const Tensor&, const Tensor& grad, size_t k) {
                       const Tensor base = adds_one ? in[1] + 1 : in[1];
                       if (k == 1) return grad * in[0] / base;
                       return where((in[0] == 0) & (base <= 0), 0, grad * log_of(in[1]));
                     });
  });
}

// The next of a family of orthogonal polynomials, from those of degree k and k - 1.
using Recurrence = Tensor (*)(const Tensor& x, double k, const Tensor& last, const Tensor& before);

// The polynomial of degree 1 is `slope * x + offset`.
Tensor orthogonal(const Operand& self, const Operand& n, double slope, double offset,
                  Recurrence next) {
  constexpr int64_t kMaxDegree = 1 << 16;
  return in_floats(self, n, [&](const Tensor& given, const Tensor& degrees) {
    require_real(given);
    const Tensor x = given.detach().to(kFloat64);
    const Tensor degree = degrees.detach().trunc();
    const double most = degree.numel() == 0 ? 0 : across_examples(degree).max().item<double>();
    WEFT_CHECK(most <= kMaxDegree, "the degree {} is above the limit of {}", most, kMaxDegree);
    Tensor before = ones_like(x);
    Tensor last = x * slope + offset;
    Tensor value = where(degree == 0, before, 0);
    for (int k = 1; k <= most; ++k) {
      value = where(degree == k, last, value);
      before = std::exchange(last, next(x, k, last, before));
    }
    return value;
  });
}

Tensor next_chebyshev(const Tensor& x, double /*k*/, const Tensor& last, const Tensor& before) {
  return 2 * x * last - before;
}

}  // namespace

Tensor MathsOps::erfc(const Tensor& self) { return in_doubles(self, series::erfc); }
Tensor MathsOps::special_erfcx(const Tensor& self) { return in_doubles(self, series::erfcx); }
Tensor MathsOps::erfinv(const Tensor& self) { return in_doubles(self, series::erfinv); }
Tensor MathsOps::lgamma(const Tensor& self) { return in_doubles(self, series::lgamma); }
Tensor MathsOps::digamma(const Tensor& self) { return polygamma(0, self); }

Tensor MathsOps::polygamma(int64_t n, const Tensor& self) {
  WEFT_CHECK(n >= 0, "the order is {}, but cannot be negative", n);
  return in_doubles(self, [n](const Variable& x) { return series::polygamma(n, x); });
}

Tensor MathsOps::mvlgamma(const Tensor& self, int64_t p) {
  WEFT_CHECK(p >= 1 && self.scalar_type() != kBool, "it needs numbers, and a p of at least 1");
  return in_floats(self, [p](const Tensor& x) {
    const Tensor halves = arange(p, x.options()) / 2;
    return lgamma(x.unsqueeze(-1) - halves).sum(-1) +
           static_cast<double>(p) * static_cast<double>(p - 1) / 4 * std::log(pi);
  });
}

Tensor MathsOps::special_zeta(const Operand& self, const Operand& other) {
  return in_floats(self, other, [](const Tensor& s, const Tensor& q) {
    return in_doubles(q,
                      [&](const Variable& y) { return series::zeta(read(s).cast(kFloat64), y); });
  });
}

Tensor MathsOps::special_i0e(const Tensor& self) {
  return in_doubles(self, [](const Variable& x) { return series::scaled_bessel_i(0, x); });
}

Tensor MathsOps::special_i1e(const Tensor& self) {
  return in_doubles(self, [](const Variable& x) { return series::scaled_bessel_i(1, x); });
}

Tensor MathsOps::i0(const Tensor& self) {
  return in_floats(self, [](const Tensor& x) {
    const Tensor y = x.detach().to(kFloat64);
    return with_rule(special_i0e(y) * y.abs().exp(), {x},
                     [](const Tensors& in, const Tensor&, const Tensor& grad, size_t) {
                       return grad * weft::special_i1(in[0]);
                     });
  });
}

Tensor MathsOps::special_i1(const Tensor& self) {
  return in_floats(self, [](const Tensor& x) {
    const Tensor y = x.detach().to(kFloat64);
    return with_rule(special_i1e(y) * y.abs().exp(), {x},
                     [](const Tensors& in, const Tensor& own, const Tensor& grad, size_t) {
                       const Tensor is_zero = in[0] == 0;
                       return grad *
                              where(is_zero, 0.5, in[0].i0() - own / where(is_zero, 1, in[0]));
                     });
  });
}

Tensor MathsOps::special_ndtr(const Tensor& self) {
  return in_doubles(self, [](const Variable& x) { return series::erfc(x / -sqrt2) / 2; });
}

Tensor MathsOps::special_ndtri(const Tensor& self) {
  return in_doubles(self, [](const Variable& p) { return -sqrt2 * series::erfcinv(2 * p); });
}

// Each branch is fed only numbers at which it is finite.
Tensor MathsOps::special_log_ndtr(const Tensor& self) {
  return in_doubles(self, [](const Variable& x) {
    const Variable is_low = x < -1;
    const Variable low = choose(is_low, x, x.constant(0)) / -sqrt2;
    const Variable high = choose(is_low, x.constant(0), x) / sqrt2;
    return choose(is_low, (series::erfcx(low) / 2).map(Op::kLog) - low * low,
                  (series::erfc(high) / -2).map(Op::kLog1p));
  });
}

Tensor MathsOps::special_spherical_bessel_j0(const Tensor& self) {
  return in_floats(self.detach(), [](const Tensor& x) {
    require_real(x);
    return where(x == 0, 1, where(x.isinf(), 0, x.sin() / x));
  });
}

Tensor MathsOps::special_entr(const Tensor& self) {
  return in_floats(self, [](const Tensor& x) {
    return with_rule(where(x < 0, -kInfinity, where(x == 0, 0, -x * x.log())), {x},
                     [](const Tensors& in, const Tensor&, const Tensor& grad, size_t) {
                       return grad * -(1 + in[0].log());
                     });
  });
}

Tensor MathsOps::xlogy(const Operand& self, const Operand& other) {
  return weighted_log(self, other, false);
}

Tensor MathsOps::special_xlog1py(const Operand& self, const Operand& other) {
  return weighted_log(self, other, true);
}

Tensor MathsOps::special_chebyshev_polynomial_t(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 1, 0, next_chebyshev);
}
Tensor MathsOps::special_chebyshev_polynomial_u(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 2, 0, next_chebyshev);
}
Tensor MathsOps::special_chebyshev_polynomial_v(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 2, -1, next_chebyshev);
}
Tensor MathsOps::special_chebyshev_polynomial_w(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 2, 1, next_chebyshev);
}

Tensor MathsOps::special_hermite_polynomial_h(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 2, 0, [](const Tensor& x, double k, const Tensor& a, const Tensor& b) {
    return 2 * (x * a - k * b);
  });
}

Tensor MathsOps::special_hermite_polynomial_he(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 1, 0, [](const Tensor& x, double k, const Tensor& a, const Tensor& b) {
    return x * a - k * b;
  });
}

Tensor MathsOps::special_laguerre_polynomial_l(const Operand& self, const Operand& n) {
  return orthogonal(self, n, -1, 1,
                    [](const Tensor& x, double k, const Tensor& a, const Tensor& b) {
                      return ((2 * k + 1 - x) * a - k * b) / (k + 1);
                    });
}

Tensor MathsOps::special_legendre_polynomial_p(const Operand& self, const Operand& n) {
  return orthogonal(self, n, 1, 0, [](const Tensor& x, double k, const Tensor& a, const Tensor& b) {
    return ((2 * k + 1) * x * a - k * b) / (k + 1);
  });
}

}  // namespace weft
