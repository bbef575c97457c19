// The rarer activations and kinds of dropout.
#include <cfloat>
#include <cmath>

#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"

namespace weft {
namespace {

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Tensor activate(const Tensor& x, absl::FunctionRef<Tensor(const Tensor&)> formula) {
  require_floats(x);
  return in_floats(x, formula);
}

// A dropped element gets SELU's lowest value, and all are scaled to keep their mean and variance.
Tensor drop_to_floor(const Tensor& self, IntArrayRef mask_sizes, double p, bool training) {
  WEFT_CHECK_AS(ValueError, p >= 0 && p <= 1, "the probability {} is not between 0 and 1", p);
  if (!training || p == 0) return self;
  constexpr double kFloor = -kSeluAlpha * kSeluScale;
  const double scale = p == 1 ? 0 : 1 / std::sqrt((kFloor * kFloor * p + 1) * (1 - p));
  const Tensor stays = rand(mask_sizes, self.options().dtype(kFloat32)) >= p;
  return activate(self,
                  [&](const Tensor& x) { return (where(stays, x, kFloor) - kFloor * p) * scale; });
}

Tensor drop_channels(const Tensor& x, int64_t rank, double p, bool training) {
  if (x.dim() >= rank + 2) return feature_dropout(x, p, training);
  return feature_dropout(x.unsqueeze(0), p, training).squeeze(0);
}

}  // namespace

Tensor NetworkOps::relu6(const Tensor& self) { return hardtanh(self, 0, 6); }
Tensor NetworkOps::tanhshrink(const Tensor& self) { return self - self.tanh(); }
Tensor NetworkOps::softsign(const Tensor& self) { return self / (self.abs() + 1); }

Tensor NetworkOps::selu(const Tensor& self) {
  return activate(self, [](const Tensor& x) { return elu(x, kSeluAlpha) * kSeluScale; });
}

Tensor NetworkOps::celu(const Tensor& self, double alpha) {
  WEFT_CHECK(alpha != 0, "alpha cannot be 0");
  return activate(self, [&](const Tensor& x) {
    return where(x > 0, x, (where(x > 0, 0, x) / alpha).expm1() * alpha);
  });
}

Tensor NetworkOps::mish(const Tensor& self) {
  return activate(self, [](const Tensor& x) { return x * softplus(x).tanh(); });
}

Tensor NetworkOps::hardsigmoid(const Tensor& self) {
  return activate(self, [](const Tensor& x) { return relu6(x + 3) / 6; });
}

Tensor NetworkOps::hardswish(const Tensor& self) {
  return activate(self, [](const Tensor& x) { return x * relu6(x + 3) / 6; });
}

Tensor NetworkOps::hardshrink(const Tensor& self, double lambd) {
  require_floats(self);
  return where(self.abs() <= lambd, 0, self);
}

Tensor NetworkOps::softshrink(const Tensor& self, double lambd) {
  WEFT_CHECK(lambd >= 0, "lambd is {}, but cannot be negative", lambd);
  return activate(
      self, [&](const Tensor& x) { return where(x.abs() <= lambd, 0, x - x.sign() * lambd); });
}

Tensor NetworkOps::threshold(const Tensor& self, double threshold, double value) {
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  const auto number = [&](double x) {
    return full({}, x, self.options().dtype(kFloat64)).to(self.scalar_type());
  };
  return where(self <= number(threshold), number(value), self);
}

Tensor NetworkOps::prelu(const Tensor& self, const Tensor& weight) {
  require_floats(self);
  check_same_dtype(self, weight);
  WEFT_CHECK(weight.dim() <= 1 &&
                 (weight.numel() == 1 || (self.dim() > 1 && weight.numel() == self.size(1))),
             "slopes of shape {} do not suit the channels of shape {}", weight.sizes(),
             self.sizes());
  const Dims sizes = weight.numel() == 1 ? Dims() : with_size(Dims(self.dim(), 1), 1, self.size(1));
  return where(self > 0, self, self * weight.reshape(sizes));
}

Tensor NetworkOps::rrelu(const Tensor& self, double lower, double upper, bool training) {
  WEFT_CHECK(lower <= upper, "the lower bound {} is above the upper, {}", lower, upper);
  if (!training) return leaky_relu(self, (lower + upper) / 2);
  return where(self > 0, self, self * empty_like(self).uniform_(lower, upper));
}

Tensor NetworkOps::glu(const Tensor& self, int64_t dim) {
  WEFT_CHECK(self.size(dim) % 2 == 0, "dim {} of shape {} cannot be halved", dim, self.sizes());
  const int64_t half = self.size(dim) / 2;
  return activate(self, [&](const Tensor& x) {
    return x.narrow(dim, 0, half) * x.narrow(dim, half, half).sigmoid();
  });
}

Tensor NetworkOps::softmin(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return (-self).softmax(dim, dtype);
}

Tensor NetworkOps::gumbel_softmax(const Tensor& logits, double tau, bool hard, double /*eps*/,
                                  int64_t dim) {
  const Tensor draws = empty_like(widen(logits)).exponential_().clamp_min(FLT_MIN);
  Tensor soft = ((logits - draws.log()) / tau).softmax(dim).to(logits.scalar_type());
  if (!hard) return soft;
  return (counting_along(soft, dim) == soft.argmax(dim, true)) + (soft - soft.detach());
}

Tensor NetworkOps::alpha_dropout(const Tensor& self, double p, bool training) {
  return drop_to_floor(self, self.sizes(), p, training);
}

Tensor NetworkOps::feature_alpha_dropout(const Tensor& self, double p, bool training) {
  WEFT_CHECK(self.dim() >= 2 || !training || p == 0, "shape {} has no channels", self.sizes());
  Dims sizes = to_dims(self.sizes());
  for (size_t dim = 2; dim < sizes.size(); ++dim) sizes[dim] = 1;
  return drop_to_floor(self, sizes, p, training);
}

Tensor NetworkOps::dropout1d(const Tensor& self, double p, bool training) {
  return drop_channels(self, 1, p, training);
}
Tensor NetworkOps::dropout3d(const Tensor& self, double p, bool training) {
  return drop_channels(self, 3, p, training);
}

}  // namespace weft
