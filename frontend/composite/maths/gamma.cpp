// The gamma distribution: its CDF, its draws and their gradient. And the other rarer draws.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/maths/generated/definitions.h"

namespace weft {
namespace {

// An integral from x into the nearer tail of a gamma distribution of shape a, over t = x * exp(u).
// With u = scale * exp(pi / 2 * sinh(v)), the integrand dies so quickly at both ends that a plain
// sum over v converges (the exp-sinh rule).
class TailIntegral {
 public:
  TailIntegral(const Tensor& a, const Tensor& x) : is_upper(x >= a) {
    constexpr int kNodesPerUnit = 24;
    constexpr int kReach = 4;
    const Tensor v = linspace(-kReach, kReach, 2 * kReach * kNodesPerUnit + 1, a.options());
    const Tensor scale = ((x - a).abs() + minimum(x, x.sqrt()) + a.clamp_max(1) / 4).reciprocal();
    const Tensor reach = (v.sinh() * (std::numbers::pi / 2)).exp() * scale.unsqueeze(-1);
    u = where(is_upper.unsqueeze(-1), reach, -reach);
    const Tensor height = (a.unsqueeze(-1) * u - x.unsqueeze(-1) * u.expm1()).exp();
    weights = height * reach * v.cosh() * (std::numbers::pi / 2 / kNodesPerUnit);
  }

  Tensor is_upper;
  Tensor u, weights;  // Along a last dim. The weights are relative to x times the density at x.
};

Tensor gamma_density(const Tensor& a, const Tensor& x) {
  return ((a - 1) * x.log() - x - a.lgamma()).exp();
}

Tensor gamma_tail(const Tensor& self, const Tensor& other, bool is_upper) {
  WEFT_CHECK(isFloatingType(result_type({self, other})), "it needs real floats");
  return in_floats(self, other, [&](const Tensor& shape, const Tensor& point) {
    const Tensor a = shape.detach().to(kFloat64);
    const Tensor x = point.detach().to(kFloat64);
    const TailIntegral tail(a, x);
    const Tensor is_certain = (a == 0) | (x == 0) | a.isinf() | x.isinf();
    const Tensor nearer = where(is_certain, 0, tail.weights.sum(-1) * x * gamma_density(a, x));
    const Tensor is_undefined = (a < 0) | (x < 0) | (is_certain & (a == x)) | (a + x).isnan();
    return with_rule(
        where(is_undefined, kNaN, where(tail.is_upper == is_upper, nearer, 1 - nearer)),
        {shape, point}, [=](const Tensors& in, const Tensor&, const Tensor& grad, size_t k) {
          WEFT_CHECK(k == 1, "igamma: it has no derivative by the shape");
          return grad * gamma_density(in[0], in[1]) * (is_upper ? -1 : 1);
        });
  });
}

// How a draw moves with the shape if its quantile stays put (implicit reparameterisation).
Tensor draw_slope(const Tensor& a, const Tensor& x) {
  const TailIntegral tail(a, x);
  const Tensor sum = ((tail.u + (x.log() - a.digamma()).unsqueeze(-1)) * tail.weights).sum(-1) * x;
  return where(tail.is_upper, sum, -sum);
}

}  // namespace

Tensor MathsOps::igamma(const Tensor& self, const Tensor& other) {
  return gamma_tail(self, other, false);
}
Tensor MathsOps::igammac(const Tensor& self, const Tensor& other) {
  return gamma_tail(self, other, true);
}

// Marsaglia and Tsang's method. It refuses under 5% of its candidates, so that all of 10 are
// refused once in 10^13 draws.
Tensor MathsOps::standard_gamma(const Tensor& self, const std::optional<Generator>& generator) {
  constexpr int kCandidates = 10;
  require_floats(self);
  const Tensor a = self.detach().to(kFloat64);
  const Tensor d = where(a < 1, a + 1, a) - 1.0 / 3;
  Tensor draw = d;
  for (int k = 0; k < kCandidates; ++k) {
    const Tensor normal = randn_like(a, generator, {});
    const Tensor v = (1 + normal * (9 * d).rsqrt()).pow(3);
    const Tensor bound = normal.square() / 2 + d * (1 - v + v.log());
    draw = where((v > 0) & (rand_like(a, generator, {}).log() < bound), d * v, draw);
  }
  draw = where(a < 1, draw * ((1 - rand_like(a, generator, {})).log() / a).exp(), draw);
  const double least = self.scalar_type() == kFloat64 ? DBL_MIN : FLT_MIN;
  return with_rule(draw.clamp_min(least).to(self.scalar_type()), {self},
                   [](const Tensors& in, const Tensor& x, const Tensor& grad, size_t) {
                     return grad * draw_slope(in[0].to(kFloat64), x.to(kFloat64));
                   });
}

Tensor& MathsOps::cauchy_(const Tensor& self, double median, double sigma,
                          const std::optional<Generator>& generator) {
  require_floats(self);
  WEFT_CHECK(sigma > 0, "sigma is {}, but must be positive", sigma);
  const Tensor u = rand_like(self, generator, kFloat64);
  return self.copy_(((u - 0.5) * std::numbers::pi).tan() * sigma + median);
}

Tensor& MathsOps::geometric_(const Tensor& self, double p,
                             const std::optional<Generator>& generator) {
  WEFT_CHECK(p > 0 && p < 1, "the probability is {}, but must be between 0 and 1", p);
  const Tensor u = rand_like(self, generator, kFloat64);
  return self.copy_(((-u).log1p() / std::log1p(-p)).floor() + 1);
}

}  // namespace weft
