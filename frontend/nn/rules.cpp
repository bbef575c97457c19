#include "frontend/nn/rules.h"

#include <cmath>

#include "frontend/autograd/tangents.h"
#include "frontend/composite/composite.h"
#include "frontend/ops/nn/sliding.h"
#include "frontend/ops/sparse/forms.h"
#include "frontend/tensor/tensor_impl.h"
#include "frontend/tensor/tensor_undo.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/nn/init.h"

namespace weft::nn {

Tensor look_up(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
               std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
               bool sparse) {
  const int64_t rows = weight.size(0);
  WEFT_CHECK(!padding_idx || (*padding_idx >= -rows && *padding_idx < rows),
             "embedding: padding_idx is {}, but there are {} rows", *padding_idx, rows);
  if (max_norm) weight.embedding_renorm_(input, *max_norm, norm_type);
  const int64_t padding = padding_idx ? (*padding_idx + rows) % rows : -1;
  if (!sparse || !GradMode::is_enabled() || !weight.requires_grad() || !weight.is_leaf() ||
      has_tangent(history_of(impl_of(weight))) || is_example(input))
    return embedding(weight, input, padding, scale_grad_by_freq);
  WEFT_CHECK(!scale_grad_by_freq, "embedding: a sparse gradient cannot be scaled by frequency");
  const Tensor found = rows_with_sparse_gradient(weight, input.flatten());
  return where(input.reshape({-1, 1}) == padding, found.detach(), found)
      .view(joined(input.sizes(), weight.size(1)));
}

Tensor look_up_bags(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
                    std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
                    bool sparse, const MaybeTensor& offsets, bool include_last_offset,
                    const MaybeTensor& per_sample_weights, std::string_view mode) {
  WEFT_CHECK_AS(ValueError,
                offsets.defined() ? input.dim() == 1 && offsets.dim() == 1 : input.dim() == 2,
                "embedding_bag: it needs a matrix of indices, or a vector with offsets");
  const Tensor indices = input.flatten();
  const Tensor starts =
      offsets.defined() ? offsets.to(kInt64) : counting(input.size(0), input) * input.size(1);
  const int64_t count = starts.numel() - int{offsets.defined() && include_last_offset};
  Tensor bags = searchsorted(starts, counting(indices.numel(), input), false, true) - 1;
  Tensor rows =
      look_up(indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse);
  if (padding_idx)
    bags = where(indices == (*padding_idx + weight.size(0)) % weight.size(0), count, bags);
  if (per_sample_weights.defined()) {
    WEFT_CHECK_AS(ValueError, mode == "sum" && per_sample_weights.sizes() == input.sizes(),
                  "embedding_bag: weights need the mode sum, and the shape of the indices");
    rows = rows * per_sample_weights.reshape({indices.numel(), 1});
  }
  return sum_bags(rows, bags, count, mode);
}

Tensor interpolate(const Tensor& input, OptionalIntArrayRef size, ArrayRef<double> scales,
                   std::string_view mode, std::optional<bool> align_corners, bool recomputes_scales,
                   bool antialias) {
  const int64_t rank = input.dim() - 2;
  const bool is_smooth = !mode.starts_with("nearest") && mode != "area";
  WEFT_CHECK_AS(
      ValueError,
      size.has_value() == scales.empty() && (scales.size() <= 1 || std::ssize(scales) == rank),
      "interpolate: it needs either a size or a scale_factor, for {} dims", rank);
  WEFT_CHECK_AS(ValueError, is_smooth || (!align_corners && !antialias),
                "interpolate: the mode {} has no align_corners or antialias", mode);
  WEFT_CHECK(rank >= 1 && rank <= 3 &&
                 (!is_smooth || mode == std::array{"linear", "bilinear", "trilinear"}[rank - 1] ||
                  (mode == "bicubic" && rank == 2)),
             "interpolate: there is no mode {} for shape {}", mode, input.sizes());
  const auto scale = [&](int64_t k) { return scales[scales.size() == 1 ? 0 : k]; };
  Dims sizes = size ? per_dim("size", *size, rank, 1) : Dims();
  for (int64_t k = 0; !size && k < rank; ++k)
    sizes.push_back(Scalar(static_cast<double>(input.size(k + 2)) * scale(k)).toLong());
  if (mode == "area")
    return std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[rank - 1](
        input, sizes);
  if (is_smooth) mode = mode == "bicubic" ? "cubic" : "linear";
  Tensor x = widen(input);
  for (int64_t k = rank; k-- > 0;)
    x = resample(x, k + 2, sizes[k],
                 size || recomputes_scales ? std::nullopt : std::optional(scale(k)), mode,
                 align_corners.value_or(false), antialias);
  return x.to(input.scalar_type()).contiguous(input.suggest_memory_format());
}

Tensor normalize_instances(const Tensor& input, int64_t image_dims, const MaybeTensor& weight,
                           const MaybeTensor& bias, const MaybeTensor& mean, const MaybeTensor& var,
                           bool training, double momentum, double eps) {
  const Tensor batch = check_images(input, image_dims) ? input : input.unsqueeze(0);
  return instance_norm(batch, weight, bias, mean, var, training || !mean.defined(), momentum, eps,
                       false)
      .view(input.sizes());
}

void check_batch(const Tensor& input) {
  WEFT_CHECK_AS(
      ValueError, input.dim() < 2 || input.numel() == 0 || input.numel() > input.size(1),
      "batch_norm: training needs more than one value in each channel, but the shape is {}",
      input.sizes());
}

void reset_weights(const Tensor& weight, const MaybeTensor& bias) {
  const int64_t inputs = weight.numel() == 0 ? 0 : weight.numel() / weight.size(0);
  reset_uniformly(weight, inputs);
  if (bias.defined()) reset_uniformly(static_cast<const Tensor&>(bias), inputs);
}

void reset_uniformly(TensorList parameters, int64_t fan) {
  const double bound = fan == 0 ? 0 : 1 / std::sqrt(fan);
  for (const Tensor& parameter : parameters) parameter.detach().uniform_(-bound, bound);
}

Dims output_padding(const Tensor& input, IntArrayRef output_size, IntArrayRef kernel_size,
                    IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation) {
  const int64_t rank = std::ssize(kernel_size);
  WEFT_CHECK_AS(ValueError, std::ssize(output_size) >= rank, "the output size {} has too few dims",
                output_size);
  Dims extra = to_dims(output_size.slice(output_size.size() - rank));
  const Dims steps = per_dim("stride", stride, rank, 1);
  for (int64_t k = 0; k < rank; ++k) {
    extra[k] -= (input.size(k - rank) - 1) * steps[k] -
                2 * per_dim("padding", padding, rank, 0)[k] +
                per_dim("dilation", dilation, rank, 1)[k] * (kernel_size[k] - 1) + 1;
    WEFT_CHECK_AS(ValueError, extra[k] >= 0 && extra[k] < steps[k],
                  "an input of shape {} cannot give the size {}", input.sizes(), output_size);
  }
  return extra;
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
    if (!momentum) momentum = 1 / across_examples(count).max().item<double>();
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
