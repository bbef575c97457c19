#include "weft/nn/init.h"

#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/nn/rules.h"
#include "support/check.h"
#include "weft/functions.h"

namespace weft::nn {
namespace init {
namespace {

// How many weights meet each output or each input. An empty tensor has nothing to draw.
double fan(const Tensor& tensor, FanMode mode) {
  WEFT_CHECK_AS(ValueError, tensor.dim() >= 2,
                "init: a weight of shape {} has no inputs and outputs", tensor.sizes());
  const int64_t count =
      tensor.numel() == 0 ? 1 : tensor.numel() / tensor.size(mode == kFanIn ? 0 : 1);
  return static_cast<double>(count);
}

double xavier_spread(const Tensor& tensor, double gain) {
  return gain * std::sqrt(2 / (fan(tensor, kFanIn) + fan(tensor, kFanOut)));
}

Tensor uniform_with_spread(const Tensor& tensor, double spread) {
  return uniform_(tensor, -std::numbers::sqrt3 * spread, std::numbers::sqrt3 * spread);
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case kTanh: return 5.0 / 3;
    case kReLU: return std::numbers::sqrt2;
    case kLeakyReLU: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    default: return 1;
  }
}

Tensor constant_(const Tensor& tensor, const Scalar& value) {
  tensor.detach().fill_(value);
  return tensor;
}

Tensor uniform_(const Tensor& tensor, double low, double high) {
  tensor.detach().uniform_(low, high);
  return tensor;
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  tensor.detach().normal_(mean, std);
  return tensor;
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  return uniform_with_spread(tensor, xavier_spread(tensor, gain));
}
Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return normal_(tensor, 0, xavier_spread(tensor, gain));
}

Tensor kaiming_uniform_(const Tensor& tensor, double a, FanMode mode, Nonlinearity nonlinearity) {
  return uniform_with_spread(tensor,
                             calculate_gain(nonlinearity, a) / std::sqrt(fan(tensor, mode)));
}

Tensor kaiming_normal_(const Tensor& tensor, double a, FanMode mode, Nonlinearity nonlinearity) {
  return normal_(tensor, 0, calculate_gain(nonlinearity, a) / std::sqrt(fan(tensor, mode)));
}

// With the signs of R's diagonal, Q is uniform among all orthogonal matrices.
Tensor orthogonal_(const Tensor& tensor, double gain) {
  const auto columns = static_cast<int64_t>(fan(tensor, kFanIn));
  const int64_t rows = tensor.numel() / columns;
  const auto [q, r] =
      linalg_qr(randn({std::max(rows, columns), std::min(rows, columns)}, kFloat64));
  const Tensor tall = q * r.diagonal().sign() * gain;
  tensor.detach().copy_((rows < columns ? tall.t() : tall).reshape(tensor.sizes()));
  return tensor;
}

Tensor trunc_normal_(const Tensor& tensor, double mean, double std, double low, double high) {
  const auto quantile = [&](double x) {
    return std::erfc((mean - x) / std / std::numbers::sqrt2) / 2;
  };
  const Tensor shares = empty_like(tensor, kFloat64).uniform_(quantile(low), quantile(high));
  tensor.detach().copy_((special_ndtri(shares) * std + mean).clamp(low, high));
  return tensor;
}

Tensor eye_(const Tensor& tensor) {
  require_rank(tensor, 2, "weight");
  tensor.detach().zero_().diagonal().fill_(1);
  return tensor;
}

Tensor dirac_(const Tensor& tensor, int64_t groups) {
  WEFT_CHECK_AS(ValueError, tensor.dim() >= 3 && groups > 0 && tensor.size(0) % groups == 0,
                "dirac_: shape {} is not filters in {} groups", tensor.sizes(), groups);
  Tensor centres = tensor.detach().zero_();
  while (centres.dim() > 2) centres = centres.select(-1, centres.size(-1) / 2);
  centres.unflatten(0, {groups, tensor.size(0) / groups}).diagonal(0, 1, 2).fill_(1);
  return tensor;
}

Tensor sparse_(const Tensor& tensor, double sparsity, double std) {
  require_rank(tensor, 2, "weight");
  const Tensor ranks = rand_like(tensor, kFloat32).argsort(0);
  tensor.detach().normal_(0, std).masked_fill_(
      ranks < std::ceil(sparsity * static_cast<double>(tensor.size(0))), 0);
  return tensor;
}

}  // namespace init

double utils::clip_grad_norm_(TensorList parameters, double max_norm, double norm_type,
                              bool error_if_nonfinite) {
  return clip_gradients(parameters, max_norm, norm_type, error_if_nonfinite).item<double>();
}

void utils::clip_grad_value_(TensorList parameters, double clip_value) {
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) parameter.grad().detach().clamp_(-clip_value, clip_value);
  }
}

Tensor utils::parameters_to_vector(TensorList parameters) {
  std::vector<Tensor> parts;
  for (const Tensor& parameter : parameters) parts.push_back(parameter.flatten());
  return cat(parts);
}

void utils::vector_to_parameters(const Tensor& vector, TensorList parameters) {
  std::vector<int64_t> counts;
  for (const Tensor& parameter : parameters) counts.push_back(parameter.numel());
  const std::vector<Tensor> parts = vector.split(counts);
  for (size_t k = 0; k < parts.size(); ++k) parameters[k].set_data(parts[k].view_as(parameters[k]));
}

}  // namespace weft::nn
