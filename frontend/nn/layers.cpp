#include "weft/nn/layers.h"

#include "frontend/nn/rules.h"
#include "ir/check.h"
#include "weft/factories.h"
#include "weft/nn/init.h"

namespace weft::nn {
namespace {

// The weight has the shape [first, second / groups, kernel...].
void add_filters(auto& module, int64_t first, int64_t second) {
  const auto& options = module.options;
  WEFT_CHECK(
      options.groups() > 0 && first % options.groups() == 0 && second % options.groups() == 0,
      "{} groups do not divide {} input and {} output channels", options.groups(),
      options.in_channels(), options.out_channels());
  std::vector<int64_t> sizes{first, second / options.groups()};
  sizes.insert(sizes.end(), options.kernel_size()->begin(), options.kernel_size()->end());
  module.weight = module.register_parameter("weight", weft::empty(sizes));
  if (options.bias())
    module.bias = module.register_parameter("bias", empty(options.out_channels()));
  module.reset_parameters();
}

void add_scale_and_shift(auto& module, IntArrayRef sizes) {
  module.weight = module.register_parameter("weight", ones(sizes));
  module.bias = module.register_parameter("bias", zeros(sizes));
}

void reset_scale_and_shift(const auto& module) {
  if (module.weight.defined()) init::ones_(module.weight);
  if (module.bias.defined()) init::zeros_(module.bias);
}

}  // namespace

LinearImpl::LinearImpl(const LinearOptions& options) : options(options) {
  weight = register_parameter("weight", empty({options.out_features(), options.in_features()}));
  if (options.bias()) bias = register_parameter("bias", empty(options.out_features()));
  reset_parameters();
}

void LinearImpl::reset_parameters() const { reset_weights(weight, bias); }

template <size_t kDims>
ConvImpl<kDims>::ConvImpl(const ConvOptions<kDims>& options) : options(options) {
  add_filters(*this, options.out_channels(), options.in_channels());
}

template <size_t kDims>
void ConvImpl<kDims>::reset_parameters() const {
  reset_weights(weight, bias);
}

template <size_t kDims>
Tensor ConvImpl<kDims>::forward(const Tensor& input) const {
  auto call = functional::ConvFuncOptions<kDims>()
                  .bias(bias)
                  .stride(options.stride())
                  .padding(options.padding())
                  .dilation(options.dilation())
                  .groups(options.groups());
  Tensor padded = input;
  if (options.padding_mode() != kZeros) {
    std::vector<int64_t> sides;
    for (size_t dim = kDims; dim-- > 0;) {
      const int64_t both = options.padding().is_same
                               ? (*options.dilation())[dim] * ((*options.kernel_size())[dim] - 1)
                               : 2 * (*options.padding().sides)[dim];
      sides.insert(sides.end(), {both / 2, both - both / 2});
    }
    padded = functional::pad(input, functional::PadFuncOptions(sides).mode(options.padding_mode()));
    call.padding(0);
  }
  if constexpr (kDims == 1) {
    return functional::conv1d(padded, weight, call);
  } else {
    return functional::conv2d(padded, weight, call);
  }
}

template class ConvImpl<1>;
template class ConvImpl<2>;

ConvTranspose2dImpl::ConvTranspose2dImpl(const ConvTranspose2dOptions& options) : options(options) {
  add_filters(*this, options.in_channels(), options.out_channels());
}

void ConvTranspose2dImpl::reset_parameters() const { reset_weights(weight, bias); }

Tensor ConvTranspose2dImpl::forward(const Tensor& input) const {
  return conv_transpose2d(input, weight, bias, options.stride(), options.padding(),
                          options.output_padding(), options.groups(), options.dilation());
}

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& options) : options(options) {
  weight = register_parameter("weight", empty({options.num_embeddings(), options.embedding_dim()}));
  reset_parameters();
}

void EmbeddingImpl::reset_parameters() const {
  init::normal_(weight);
  if (options.padding_idx()) init::zeros_(weight.detach()[*options.padding_idx()]);
}

Tensor EmbeddingImpl::forward(const Tensor& indices) const {
  return look_up(indices, weight, options.padding_idx(), options.max_norm(), options.norm_type(),
                 options.scale_grad_by_freq());
}

LayerNormImpl::LayerNormImpl(const LayerNormOptions& options) : options(options) {
  if (options.elementwise_affine()) add_scale_and_shift(*this, options.normalized_shape());
}

void LayerNormImpl::reset_parameters() const { reset_scale_and_shift(*this); }

GroupNormImpl::GroupNormImpl(const GroupNormOptions& options) : options(options) {
  if (options.affine()) add_scale_and_shift(*this, options.num_channels());
}

void GroupNormImpl::reset_parameters() const { reset_scale_and_shift(*this); }

BatchNormImpl::BatchNormImpl(const BatchNormOptions& options, int64_t image_dims)
    : options(options), image_dims_(image_dims) {
  if (options.affine()) add_scale_and_shift(*this, options.num_features());
  if (!options.track_running_stats()) return;
  running_mean = register_buffer("running_mean", zeros(options.num_features()));
  running_var = register_buffer("running_var", ones(options.num_features()));
  num_batches_tracked = register_buffer("num_batches_tracked", tensor(0));
}

void BatchNormImpl::reset_running_stats() const {
  if (!options.track_running_stats()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

void BatchNormImpl::reset_parameters() const {
  reset_running_stats();
  reset_scale_and_shift(*this);
}

Tensor BatchNormImpl::forward(const Tensor& input) const {
  WEFT_CHECK_AS(ValueError,
                input.dim() == image_dims_ + 2 || (image_dims_ == 1 && input.dim() == 2),
                "BatchNorm{}d: the input has shape {}, but must have {} dims", image_dims_,
                input.sizes(), image_dims_ == 1 ? "2 or 3" : "4");
  const bool tracks = options.track_running_stats() && running_mean.defined();
  const bool observes = is_training() || !tracks;
  if (observes) check_batch(input);
  double momentum = options.momentum().value_or(0);
  if (is_training() && tracks) {
    num_batches_tracked += 1;
    if (!options.momentum()) momentum = 1 / num_batches_tracked.item<double>();
  }
  return batch_norm(input, weight, bias, running_mean, running_var, observes, momentum,
                    options.eps(), false);
}

}  // namespace weft::nn
