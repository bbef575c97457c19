#include "frontend/autograd/tangents.h"
#include "frontend/nn/rules.h"
#include "ir/dtype.h"
#include "ir/layout.h"
#include "support/check.h"
#include "weft/distributed.h"
#include "weft/functions.h"

namespace weft::distributed {

// Each rank gives its count, its mean, and its squares about that mean, which do not cancel as
// sums of plain squares would. A rank's batch may be of any size, even empty.
Tensor sync_batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                       const Tensor& running_mean, const Tensor& running_var,
                       const Tensor& num_batches_tracked, bool training,
                       std::optional<double> momentum, double eps, const Group& group) {
  if (!training || !is_initialized() || get_world_size(group) <= 1)
    return nn::normalize_batch(input, weight, bias, running_mean, running_var, num_batches_tracked,
                               training, true, momentum, eps);
  WEFT_CHECK_AS(ValueError, input.dim() >= 2,
                "SyncBatchNorm: shape {} must start with a batch and channels", input.sizes());
  const Tensor x = input.to(widened(input.scalar_type()));
  Dims dims{0};
  for (int64_t dim = 2; dim < x.dim(); ++dim) dims.push_back(dim);
  Dims sizes(x.dim() - 1, 1);
  sizes[0] = x.size(1);
  const int64_t count = x.size(0) * product(x.sizes().slice(2));
  const Tensor own_mean = x.sum(dims) / std::max<int64_t>(count, 1);
  const Tensor own_squares = (x - own_mean.view(sizes)).square().sum(dims);
  const std::vector<Tensor> all =
      functional::all_gather(stack({full_like(own_mean, count), own_mean, own_squares}), group)
          .unbind(1);
  const Tensor total = all[0].sum(0);
  const Tensor mean = (all[0] * all[1]).sum(0) / total;
  const Tensor squares = (all[2] + all[0] * (all[1] - mean).square()).sum(0);
  if (running_mean.defined()) {
    const NoDerivatives untracked;
    if (num_batches_tracked.defined()) num_batches_tracked.add_(1);
    const double share = momentum ? *momentum : 1 / num_batches_tracked.item<double>();
    running_mean.lerp_(mean.to(running_mean.scalar_type()), share);
    running_var.lerp_((squares / (total - 1)).to(running_var.scalar_type()), share);
  }
  Tensor scale = (squares / total + eps).rsqrt();
  if (weight.defined()) scale = scale * weight;
  const Tensor scaled = (x - mean.view(sizes)) * scale.view(sizes);
  return (bias.defined() ? scaled + bias.view(sizes) : scaled).to(input.scalar_type());
}

}  // namespace weft::distributed
