#include "weft/nn/images.h"

#include "frontend/nn/rules.h"
#include "weft/factories.h"

namespace weft::nn {

Tensor functional::interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  return nn::interpolate(input,
                         options.size() ? OptionalIntArrayRef(*options.size()) : std::nullopt,
                         options.scale_factor().value_or(std::vector<double>()),
                         options.mode().name, options.align_corners(),
                         options.recompute_scale_factor().value_or(false), options.antialias());
}

template <size_t kDims>
InstanceNormImpl<kDims>::InstanceNormImpl(const InstanceNormOptions& options) : options(options) {
  const int64_t count = options.num_features();
  if (options.affine()) {
    weight = register_parameter("weight", ones(count));
    bias = register_parameter("bias", zeros(count));
  }
  if (!options.track_running_stats()) return;
  running_mean = register_buffer("running_mean", zeros(count));
  running_var = register_buffer("running_var", ones(count));
  num_batches_tracked = register_buffer("num_batches_tracked", tensor(0));
}

template <size_t kDims>
Tensor InstanceNormImpl<kDims>::forward(const Tensor& input) const {
  return normalize_instances(input, kDims, weight, bias, running_mean, running_var, is_training(),
                             options.momentum(), options.eps());
}

template struct InstanceNormImpl<1>;
template struct InstanceNormImpl<2>;
template struct InstanceNormImpl<3>;

}  // namespace weft::nn
