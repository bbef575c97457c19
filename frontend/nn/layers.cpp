#include "weft/nn/layers.h"

#include "frontend/nn/rules.h"
#include "weft/factories.h"

namespace weft::nn {
namespace {

void add_filters(auto& module, bool transposed) {
  const auto& options = module.options;
  module.weight = module.register_parameter(
      "weight", weft::empty(filter_sizes(options.in_channels(), options.out_channels(),
                                         options.groups(), options.kernel_size(), transposed)));
  if (options.bias())
    module.bias = module.register_parameter("bias", empty(options.out_channels()));
  module.reset_parameters();
}

void add_scale_and_shift(auto& module, IntArrayRef sizes) {
  module.weight = module.register_parameter("weight", ones(sizes));
  module.bias = module.register_parameter("bias", zeros(sizes));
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
  add_filters(*this, false);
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
    const OptionalIntArrayRef sides =
        options.padding().is_same ? OptionalIntArrayRef() : IntArrayRef(options.padding().sides);
    padded = pad_for_filters(input, sides, options.kernel_size(), options.dilation(),
                             pad_mode_name(options.padding_mode()));
    call.padding(0);
  }
  if constexpr (kDims == 1) {
    return functional::conv1d(padded, weight, call);
  } else if constexpr (kDims == 2) {
    return functional::conv2d(padded, weight, call);
  } else {
    return functional::conv3d(padded, weight, call);
  }
}

template class ConvImpl<1>;
template class ConvImpl<2>;
template class ConvImpl<3>;

template <size_t kDims>
ConvTransposeImpl<kDims>::ConvTransposeImpl(const ConvTransposeOptions<kDims>& options)
    : options(options) {
  add_filters(*this, true);
}

template <size_t kDims>
void ConvTransposeImpl<kDims>::reset_parameters() const {
  reset_weights(weight, bias);
}

template <size_t kDims>
Tensor ConvTransposeImpl<kDims>::forward(const Tensor& input) const {
  constexpr auto kOp =
      std::array{weft::conv_transpose1d, weft::conv_transpose2d, weft::conv_transpose3d}[kDims - 1];
  return kOp(input, weight, bias, options.stride(), options.padding(), options.output_padding(),
             options.groups(), options.dilation());
}

template class ConvTransposeImpl<1>;
template class ConvTransposeImpl<2>;
template class ConvTransposeImpl<3>;

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& options) : options(options) {
  weight = register_parameter("weight", empty({options.num_embeddings(), options.embedding_dim()}));
  reset_parameters();
}

void EmbeddingImpl::reset_parameters() const { reset_embedding(weight, options.padding_idx()); }

Tensor EmbeddingImpl::forward(const Tensor& indices) const {
  return look_up(indices, weight, options.padding_idx(), options.max_norm(), options.norm_type(),
                 options.scale_grad_by_freq(), options.sparse());
}

Embedding Embedding::from_pretrained(const Tensor& embeddings,
                                     const EmbeddingFromPretrainedOptions& options) {
  Embedding layer(
      EmbeddingOptions(embeddings.size(0), embeddings.size(1)).padding_idx(options.padding_idx()));
  layer->weight.requires_grad_(!options.freeze()).set_data(embeddings);
  return layer;
}

LayerNormImpl::LayerNormImpl(const LayerNormOptions& options) : options(options) {
  if (options.elementwise_affine()) add_scale_and_shift(*this, options.normalized_shape());
}

void LayerNormImpl::reset_parameters() const { reset_scale_and_shift(weight, bias); }

GroupNormImpl::GroupNormImpl(const GroupNormOptions& options) : options(options) {
  if (options.affine()) add_scale_and_shift(*this, options.num_channels());
}

void GroupNormImpl::reset_parameters() const { reset_scale_and_shift(weight, bias); }

BatchNormImpl::BatchNormImpl(const BatchNormOptions& options, int64_t image_dims)
    : options(options), image_dims_(image_dims) {
  if (options.affine()) add_scale_and_shift(*this, options.num_features());
  if (!options.track_running_stats()) return;
  running_mean = register_buffer("running_mean", zeros(options.num_features()));
  running_var = register_buffer("running_var", ones(options.num_features()));
  num_batches_tracked = register_buffer("num_batches_tracked", tensor(0));
}

void BatchNormImpl::reset_running_stats() const {
  if (options.track_running_stats())
    nn::reset_running_stats(running_mean, running_var, num_batches_tracked);
}

void BatchNormImpl::reset_parameters() const {
  reset_running_stats();
  reset_scale_and_shift(weight, bias);
}

Tensor BatchNormImpl::forward(const Tensor& input) const {
  check_image_dims(input, image_dims_);
  return normalize_batch(input, weight, bias, running_mean, running_var, num_batches_tracked,
                         is_training(), options.track_running_stats(), options.momentum(),
                         options.eps());
}

}  // namespace weft::nn
