#include "frontend/nn/rules.h"

#include <cmath>

#include "frontend/tensor/tensor_impl.h"
#include "frontend/tensor/tensor_undo.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/nn/init.h"

namespace weft::nn {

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

void reset_weights(const Tensor& weight, const MaybeTensor& bias) {
  const int64_t inputs = weight.numel() == 0 ? 0 : weight.numel() / weight.size(0);
  const double bound = inputs == 0 ? 0 : 1 / std::sqrt(inputs);
  weight.detach().uniform_(-bound, bound);
  if (bias.defined()) bias.detach().uniform_(-bound, bound);
}

// It is [first, second / groups, kernel...].
Dims filter_sizes(int64_t in_channels, int64_t out_channels, int64_t groups,
                  IntArrayRef kernel_size, bool transposed) {
  WEFT_CHECK_AS(ValueError, groups > 0 && in_channels % groups == 0 && out_channels % groups == 0,
                "{} groups do not divide {} input and {} output channels", groups, in_channels,
                out_channels);
  Dims sizes = transposed ? Dims{in_channels, out_channels / groups}
                          : Dims{out_channels, in_channels / groups};
  sizes.insert(sizes.end(), kernel_size.begin(), kernel_size.end());
  return sizes;
}

Tensor pad_for_filters(const Tensor& input, OptionalIntArrayRef padding, IntArrayRef kernel_size,
                       IntArrayRef dilation, std::string_view mode) {
  WEFT_CHECK_AS(ValueError,
                padding.value_or(dilation).size() == kernel_size.size() &&
                    dilation.size() == kernel_size.size(),
                "the padding and dilation must have a number for each dim of the kernel {}",
                kernel_size);
  Dims sides;
  for (size_t dim = kernel_size.size(); dim-- > 0;) {
    const int64_t both = padding ? 2 * (*padding)[dim] : dilation[dim] * (kernel_size[dim] - 1);
    sides.insert(sides.end(), {both / 2, both - both / 2});
  }
  return pad(input, sides, mode);
}

std::string_view pad_mode_name(PadMode mode) {
  constexpr std::array<std::string_view, 4> kNames{"constant", "reflect", "replicate", "circular"};
  return kNames.at(static_cast<size_t>(mode));
}

void reset_embedding(const Tensor& weight, std::optional<int64_t> padding_idx) {
  init::normal_(weight);
  clear_padding_row(weight, padding_idx);
}

void clear_padding_row(const Tensor& weight, std::optional<int64_t> padding_idx) {
  if (padding_idx) weight.detach()[*padding_idx].zero_();
}

void reset_scale_and_shift(const MaybeTensor& weight, const MaybeTensor& bias) {
  if (weight.defined()) init::ones_(weight);
  if (bias.defined()) init::zeros_(bias);
}

void reset_running_stats(const MaybeTensor& mean, const MaybeTensor& var,
                         const MaybeTensor& count) {
  if (!mean.defined()) return;
  mean.zero_();
  var.fill_(1);
  count.zero_();
}

void check_image_dims(const Tensor& input, int64_t image_dims) {
  WEFT_CHECK_AS(ValueError, input.dim() == image_dims + 2 || (image_dims == 1 && input.dim() == 2),
                "BatchNorm{}d: the input has shape {}, but must have {}{} dims", image_dims,
                input.sizes(), image_dims == 1 ? "2 or " : "", image_dims + 2);
}

Tensor normalize_batch(const Tensor& input, const MaybeTensor& weight, const MaybeTensor& bias,
                       const MaybeTensor& mean, const MaybeTensor& var, const MaybeTensor& count,
                       bool training, bool tracks, std::optional<double> momentum, double eps) {
  if (training && tracks && count.defined()) {
    count.add_(1);
    if (!momentum) momentum = 1 / count.item<double>();
  }
  const bool observes = training || !tracks || (!mean.defined() && !var.defined());
  if (observes) check_batch(input);
  return batch_norm(input, weight, bias, mean, var, observes, momentum.value_or(0), eps, false);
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
