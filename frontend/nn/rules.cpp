#include "frontend/nn/rules.h"

#include <cmath>

#include "frontend/tensor_impl.h"
#include "frontend/tensor_undo.h"
#include "runtime/journal.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft::nn {
namespace {

// The next read then runs the whole step, so each step is the same graph, whether or not its
// parameters have ever been in memory.
void finish_update(const Tensor& parameter) { make_due(*impl_of(parameter).storage); }

}  // namespace

Tensor look_up(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
               std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq) {
  const int64_t rows = weight.size(0);
  WEFT_CHECK(!padding_idx || (*padding_idx >= -rows && *padding_idx < rows),
             "embedding: padding_idx is {}, but there are {} rows", *padding_idx, rows);
  if (max_norm) weight.embedding_renorm_(input, *max_norm, norm_type);
  return embedding(weight, input, padding_idx ? (*padding_idx + rows) % rows : -1,
                   scale_grad_by_freq);
}

void check_batch(const Tensor& input) {
  WEFT_CHECK_AS(
      ValueError, input.dim() < 2 || input.numel() == 0 || input.numel() > input.size(1),
      "batch_norm: training needs more than one value in each channel, but the shape is {}",
      input.sizes());
}

void reset_weights(const Tensor& weight, const Tensor& bias) {
  const int64_t inputs = weight.numel() == 0 ? 0 : weight.numel() / weight.size(0);
  const double bound = inputs == 0 ? 0 : 1 / std::sqrt(inputs);
  weight.detach().uniform_(-bound, bound);
  if (bias.defined()) bias.detach().uniform_(-bound, bound);
}

void check_option(std::string_view name, double number) {
  WEFT_CHECK_AS(ValueError, number >= 0 || name == "dampening", "{} is {}, but cannot be negative",
                name, number);
  WEFT_CHECK_AS(ValueError, number < 1 || !name.starts_with("betas"),
                "{} is {}, but must be below 1", name, number);
}

void sgd_update(const Tensor& parameter, const Tensor& gradient, const Tensor& velocity,
                bool is_first, double lr, double momentum, double dampening, double weight_decay,
                bool nesterov) {
  const NoGradGuard no_grad;
  Tensor step = weight_decay == 0 ? gradient : gradient.add(parameter, weight_decay);
  if (momentum != 0) {
    const Tensor& next =
        is_first ? velocity.copy_(step) : velocity.mul_(momentum).add_(step, 1 - dampening);
    step = nesterov ? step.add(next, momentum) : next;
  }
  finish_update(parameter.add_(step, -lr));
}

int64_t count_step(const Tensor& steps) {
  const double count = steps.item<double>() + 1;
  steps.copy_(tensor(count, steps.scalar_type()));
  return static_cast<int64_t>(count);
}

// The parts of a complex number are parameters of their own.
void adam_update(const Tensor& parameter, const Tensor& gradient, const AdamMoments& moments,
                 int64_t step, double lr, double beta1, double beta2, double eps,
                 double weight_decay, bool decoupled) {
  const NoGradGuard no_grad;
  const auto parts = [](const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; };
  const Tensor weights = parts(parameter);
  Tensor slope = parts(gradient);
  if (weight_decay != 0 && decoupled) weights.mul_(1 - lr * weight_decay);
  if (weight_decay != 0 && !decoupled) slope = slope.add(weights, weight_decay);
  const Tensor mean = parts(moments.mean).mul_(beta1).add_(slope, 1 - beta1);
  Tensor square = parts(moments.square).mul_(beta2).addcmul_(slope, slope, 1 - beta2);
  if (moments.largest_square.defined()) {
    const Tensor largest = parts(moments.largest_square);
    square = largest.copy_(maximum(largest, square));
  }
  const auto count = static_cast<double>(step);
  weights.addcdiv_(mean, square.sqrt() / std::sqrt(1 - std::pow(beta2, count)) + eps,
                   -lr / (1 - std::pow(beta1, count)));
  finish_update(parameter);
}

void clear_gradients(TensorList parameters, bool set_to_none) {
  for (const Tensor& parameter : parameters) {
    Tensor& gradient = parameter.mutable_grad();
    if (!gradient.defined()) continue;
    if (set_to_none) {
      drop_gradient(detail::TensorAccess::pointer(parameter));
      continue;
    }
    if (gradient.requires_grad()) gradient = gradient.detach();
    gradient.zero_();
  }
}

Tensor clip_gradients(TensorList parameters, double max_norm, double norm_type,
                      bool error_if_nonfinite) {
  const NoGradGuard no_grad;
  std::vector<Tensor> norms;
  for (const Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    const Tensor own = linalg_vector_norm(parameter.grad(), norm_type);
    norms.push_back(norms.empty() ? own : own.to(norms[0].device()));
  }
  if (norms.empty()) return zeros({});
  Tensor total = linalg_vector_norm(stack(norms), norm_type);
  WEFT_CHECK(!error_if_nonfinite || total.isfinite().item<bool>(),
             "clip_grad_norm_: the gradients' norm is {}, so they cannot be clipped",
             total.item<double>());
  const Tensor scale = (max_norm / (total + 1e-6)).clamp_max(1);
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) parameter.grad().mul_(scale.to(parameter.device()));
  }
  return total;
}

}  // namespace weft::nn
