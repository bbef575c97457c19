// Layers that normalise. All the statistics are taken in the widened dtype.
#include <limits>
#include <numeric>

#include "frontend/autograd/tangents.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/reductions/moments.h"
#include "frontend/tensor/own_rule.h"
#include "runtime/trace/journal.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

using Parameter = const std::optional<Tensor>&;

Dims dims_from(int64_t first, int64_t end) {
  Dims dims(end - first);
  std::iota(dims.begin(), dims.end(), first);
  return dims;
}

// As in PyTorch, halves may have float32 parameters.
void check_parameter(const char* name, Parameter parameter, const Tensor& x, IntArrayRef sizes) {
  if (!is_given(parameter)) return;
  WEFT_CHECK(parameter->sizes() == sizes, "the {} has shape {}, but must have shape {}", name,
             parameter->sizes(), sizes);
  if (parameter->scalar_type() != widened(x.scalar_type())) check_same_dtype(x, *parameter);
}

Dims trailing_dims(const Tensor& x, IntArrayRef sizes) {
  const int64_t first = x.dim() - std::ssize(sizes);
  WEFT_CHECK(!sizes.empty() && first >= 0 && x.sizes().slice(first) == sizes,
             "shape {} must end in normalized_shape, {}, which cannot be empty", x.sizes(), sizes);
  return dims_from(first, x.dim());
}

// The values are those of `moments_of`. Only a second derivative passes through the statistics, and
// it takes the plain formulas.
class Statistics {
 public:
  Statistics(const Tensor& x, IntArrayRef dims) : call_(x, dims, true), x_(read(x)) {
    const auto [mean, squares] = moments_of(call_, x_);
    mean_ = mean;
    variance_ = squares / squares.scalar(call_.length());
    if (!x_.history || !is_differentiating()) return;
    mean_ = mean_.with_gradient_of(call_.mean(x_));
    const Variable centred = x_ - mean_.expand(x_.sizes());
    variance_ = variance_.with_gradient_of(call_.mean(centred * centred));
  }

  Tensor mean() const { return make_tensor(mean_); }
  Tensor variance() const { return make_tensor(variance_); }

  // The gradient's two means are taken in one pass.
  Tensor standardised(double eps) const {
    const Variables operands{x_, mean_, 1 / (variance_ + variance_.scalar(eps)).map(Op::kSqrt)};
    const auto rule = [call = call_](const RuleInputs& in) {
      if (in.position != 0) return Variable{};
      const IntArrayRef sizes = in.grad.sizes();
      const Variable result = standardise(in.operands);
      return (in.grad - call.mean(in.grad).expand(sizes) -
              result * call.mean(in.grad * result).expand(sizes)) *
             in.operands[2].expand(sizes);
    };
    return make_tensor(with_rule(standardise(operands), operands, Saves::kOperands, rule));
  }

 private:
  // Of the values, their mean, and the reciprocal of their deviation.
  static Variable standardise(const Variables& operands) {
    const IntArrayRef sizes = operands[0].sizes();
    return (operands[0] - operands[1].expand(sizes)) * operands[2].expand(sizes);
  }

  ReducedDims call_;
  Variable x_, mean_, variance_;
};

// The parameters take the shape `sizes`, and the result the dtype and format of `model`.
Tensor scale_and_shift(Tensor x, Parameter weight, Parameter bias, IntArrayRef sizes,
                       const Tensor& model, MemoryFormat format = MemoryFormat::Contiguous) {
  if (is_given(weight)) x = x * weight->reshape(sizes);
  if (is_given(bias)) x = x + bias->reshape(sizes);
  return make_tensor(read(x).cast(model.scalar_type()), copy_layout(layout_of(model), format));
}

// The shape in which a number for each channel broadcasts.
Dims per_channel(const Tensor& x) {
  require_floats(x);
  WEFT_CHECK(x.dim() >= 2, "shape {} must start with a batch and channels", x.sizes());
  Dims sizes(x.dim() - 1, 1);
  sizes[0] = x.size(1);
  return sizes;
}

void move_towards(Parameter running, const Tensor& observed, double momentum) {
  if (!is_given(running)) return;
  running->copy_(widen(*running) * (1 - momentum) + observed.flatten() * momentum);
  // Training never reads it, so it would otherwise wait on an ever longer chain of steps.
  make_due(*impl_of(*running).storage);
}

}  // namespace

Tensor NnOps::layer_norm(const Tensor& self, IntArrayRef normalized_shape,
                         const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                         double eps, bool /*cudnn_enable*/) {
  require_floats(self);
  const Dims dims = trailing_dims(self, normalized_shape);
  check_parameter("weight", weight, self, normalized_shape);
  check_parameter("bias", bias, self, normalized_shape);
  return scale_and_shift(Statistics(widen(self), dims).standardised(eps), weight, bias,
                         normalized_shape, self);
}

Tensor NnOps::rms_norm(const Tensor& self, IntArrayRef normalized_shape,
                       const std::optional<Tensor>& weight, std::optional<double> eps) {
  const Dims dims = trailing_dims(self, normalized_shape);
  check_parameter("weight", weight, self, normalized_shape);
  const Tensor x = widen(self);
  const double least = real_type(x.scalar_type()) == kFloat64
                           ? std::numeric_limits<double>::epsilon()
                           : std::numeric_limits<float>::epsilon();
  return scale_and_shift(x * rsqrt(mean(x * x, dims, true) + eps.value_or(least)), weight, {},
                         normalized_shape, self);
}

Tensor NnOps::group_norm(const Tensor& self, int64_t num_groups,
                         const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                         double eps, bool /*cudnn_enabled*/) {
  const Dims sizes = per_channel(self);
  WEFT_CHECK(product(self.sizes().slice(1)) > 0, "only the batch of shape {} may be empty",
             self.sizes());
  WEFT_CHECK(num_groups > 0 && sizes[0] % num_groups == 0,
             "{} groups do not divide the channels of shape {}", num_groups, self.sizes());
  check_parameter("weight", weight, self, sizes[0]);
  check_parameter("bias", bias, self, sizes[0]);
  const Tensor groups =
      reshape(widen(self), {self.size(0), num_groups, product(self.sizes().slice(1)) / num_groups});
  return scale_and_shift(reshape(Statistics(groups, 2).standardised(eps), self.sizes()), weight,
                         bias, sizes, self, self.suggest_memory_format());
}

Tensor NnOps::batch_norm(const Tensor& self, const std::optional<Tensor>& weight,
                         const std::optional<Tensor>& bias,
                         const std::optional<Tensor>& running_mean,
                         const std::optional<Tensor>& running_var, bool training, double momentum,
                         double eps, bool /*cudnn_enabled*/) {
  if (self.dim() == 1 && self.numel() == 0) return clone(self);
  const Dims sizes = per_channel(self);
  check_parameter("weight", weight, self, sizes[0]);
  check_parameter("bias", bias, self, sizes[0]);
  check_parameter("running mean", running_mean, self, sizes[0]);
  check_parameter("running variance", running_var, self, sizes[0]);
  const MemoryFormat format = self.suggest_memory_format();
  const Tensor x = widen(self);
  if (self.numel() == 0) return scale_and_shift(x, weight, bias, sizes, self, format);
  if (!training) {
    WEFT_CHECK(is_given(running_mean) && is_given(running_var),
               "outside training, it needs a running mean and variance");
    Tensor scale = rsqrt(widen(running_var->detach()) + eps);
    if (is_given(weight)) scale = scale * *weight;
    return scale_and_shift(x - reshape(running_mean->detach(), sizes), scale, bias, sizes, self,
                           format);
  }
  Dims dims = dims_from(1, self.dim());
  dims[0] = 0;
  const Statistics statistics(x, dims);
  {
    const NoDerivatives untracked;
    const int64_t count = self.numel() / sizes[0];
    move_towards(running_mean, statistics.mean(), momentum);
    move_towards(running_var,
                 statistics.variance() + statistics.variance() / static_cast<double>(count - 1),
                 momentum);
  }
  return scale_and_shift(statistics.standardised(eps), weight, bias, sizes, self, format);
}

Tensor NnOps::normalize(const Tensor& self, double p, IntArrayRef dim, double eps) {
  const Tensor x = widen(self);
  return (x / clamp_min(norm(x, Scalar(p), dim, true), eps)).to(self.scalar_type());
}

}  // namespace weft
